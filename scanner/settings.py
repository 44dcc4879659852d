"""Settings, from flags, then the environment, then `.env`, then secret files."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal, Self

from dotenv import dotenv_values
from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, SecretStr, ValidationError
from pydantic_settings import BaseSettings, DotEnvSettingsSource, SettingsConfigDict, SettingsError

from scanner.db.database import Database
from scanner.db.replica import Replica
from scanner.db.transaction import Limits
from scanner.db.url import parse_replica, parse_target
from scanner.durations import OrOff, Seconds
from scanner.errors import ScannerError
from scanner.profile.sources import AnyCase
from scanner.rates import Rate

_ENV_FILE = Path(".env")
_SECRETS = Path("/run/secrets")
_LARGEST_ENV_FILE = 1024 * 1024
_ASSIGNMENT = re.compile(r"\s*(?:export\s+|set\s+|\$env:)?(SCANNER_\w+)", re.IGNORECASE)


def _usable_timer(seconds: float) -> float:
    if not 0.001 <= seconds <= 86400:
        raise ValueError("must be between 1ms and 24h")
    return seconds


Timer = Annotated[Seconds, AfterValidator(_usable_timer)]


def _share(value: object) -> object:
    percent = re.fullmatch(r"(\d+\.?\d*) ?%", str(value).strip())
    return float(percent[1]) / 100 if percent else value


Share = Annotated[float, Field(ge=0.0001, le=1), BeforeValidator(_share)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SCANNER_",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        str_strip_whitespace=True,
        extra="ignore",
    )

    database_url: SecretStr | None = Field(None, description="A URL or key=value string.")
    shared_url: SecretStr | None = Field(None, validation_alias="DATABASE_URL")
    replica_url: SecretStr | None = Field(None, description="A standby for sweeps to read.")
    profile: str = Field("stats", description="A built-in name, a TOML file, or a folder.")
    pace: Annotated[Literal["auto", "fixed"], AnyCase] = Field("auto", description="auto or fixed.")
    page_size: int = Field(50, ge=0, description="Rows in a page; under auto, in the first one.")
    rollover_limit: int = Field(10, ge=0, description="Owners in a rollover page.")
    scan_interval: Timer | None = Field(None, description="Time between scan calls.")
    rollover_interval: Timer | None = Field(None, description="Time between rollover calls.")
    watch_interval: Timer = Field(0.5, description="Time between looks at the watch inbox.")
    page_target: Timer = Field(0.05, description="How long a page should take, under auto.")
    duty_cycle: Share = Field(0.1, description="The share of time to spend in transactions.")
    jobs: int = Field(1, ge=1, le=32, description="Windows or tables to check at once.")
    max_replica_lag: Annotated[Seconds, OrOff] = Field(30, description="Hold beyond this, or off.")
    max_active_backends: Annotated[int, OrOff] = Field(
        0, ge=0, le=1_000_000, description="Hold beyond this many, or off."
    )
    max_wal_rate: Annotated[Rate, OrOff] = Field(
        0, description="Keep the server's WAL to this much a second, such as 10MB, or off."
    )
    max_archive_queue: Annotated[int, OrOff] = Field(
        0, ge=0, le=1_000_000, description="Hold beyond this many unarchived WAL segments, or off."
    )
    yield_to_vacuum: bool = Field(False, description="Hold writes to a table during its vacuum.")
    statement_timeout: Timer = Field(5, description="Also a page's deadline for starting work.")
    lock_timeout: Timer = Field(0.05, description="The longest wait for any lock.")
    journal_keep: Annotated[Seconds, OrOff] = Field(
        30 * 86400, description="How long the journal keeps an entry; off for ever."
    )
    notify_url: SecretStr | None = Field(None, description="Apprise URLs to send notices to.")
    notify_every: Timer = Field(300, description="The least time between a profile's notices.")
    http_host: str = Field("127.0.0.1", description="The address to serve metrics on.")
    http_port: int = Field(9741, ge=0, le=65535, description="The port to serve metrics on.")
    http_show_values: bool = Field(False, description="Show stored values on the status page.")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = Field(
        "info", description="debug, info, warning or error."
    )
    log_format: Annotated[Literal["console", "json"], AnyCase] | None = Field(
        None, description="console or json."
    )

    _schemas: tuple[str, ...] = PrivateAttr(())

    @property
    def schemas(self) -> tuple[str, ...]:
        """What `--schema` narrows the tenants to. No variable sets it."""
        return self._schemas

    def narrowed(self, schemas: Iterable[str]) -> Self:
        self._schemas = tuple(schemas)
        return self

    @property
    def default_interval(self) -> float:
        return 60 if self.pace == "fixed" else 1

    def database(self) -> Database:
        url = self.database_url or self.shared_url
        target = parse_target(url.get_secret_value() if url else None)
        db = Database(target, Limits(self.statement_timeout, self.lock_timeout), self.jobs)
        if self.replica_url and (replica := self.replica_url.get_secret_value().strip()):
            db.replica = Replica(db, parse_replica(replica), self.max_replica_lag)
        return db


def secret(name: str) -> str:
    """A variable that a profile names, from the same places as the settings."""
    try:
        value = os.environ.get(name) or dotenv_values(_ENV_FILE, encoding="utf-8-sig").get(name)
        for file in (_SECRETS / name, _SECRETS / name.lower()):
            if not value and os.access(file, os.R_OK):
                value = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError):
        raise ScannerError(f"cannot read {name} from .env or {_SECRETS}") from None
    if not (value := (value or "").strip()):
        raise ScannerError(f"the environment variable {name} is not set")
    return value


def variable(name: str) -> str:
    return f"SCANNER_{name.upper()}"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def load_settings(**flags: object) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        _require_readable_env_file()
        return Settings(
            _env_file=_ENV_FILE,
            _secrets_dir=_SECRETS if os.access(_SECRETS, os.R_OK | os.X_OK) else None,
            **given,  # type: ignore[arg-type]
        )
    except ValidationError as error:
        # The input is never shown: it could be a URL that was put in the wrong variable.
        lines = []
        for problem in error.errors(include_input=False):
            name = str(problem["loc"][0])
            message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
            lines.append(f"{flag(name) if name in given else variable(name)} {message}")
        raise ScannerError("\n".join(lines)) from None
    except UnicodeDecodeError:
        raise ScannerError(".env is not UTF-8 text: save it as UTF-8") from None
    except (OSError, SettingsError) as error:
        raise ScannerError(f"cannot read the settings: {error.__cause__ or error}") from None


def _named_in_env_file() -> dict[str, int]:
    """Each of our variables that a line of `.env` sets out to assign, with the line's number."""
    if not _ENV_FILE.is_file():
        return {}
    if _ENV_FILE.stat().st_size > _LARGEST_ENV_FILE:
        raise ScannerError(".env is larger than 1 MiB")
    lines = enumerate(_ENV_FILE.read_text(encoding="utf-8-sig").split("\n"), 1)
    return {found[1].upper(): n for n, line in lines if (found := _ASSIGNMENT.match(line))}


def _require_readable_env_file() -> None:
    """The parser drops a line that it cannot read, which could leave us on another database."""
    if named := _named_in_env_file():
        read = DotEnvSettingsSource(Settings, env_file=_ENV_FILE, env_ignore_empty=False).env_vars
        for name, number in named.items():
            if name.lower() not in read:
                raise ScannerError(
                    f".env, line {number}, cannot be read: write {name}=value, and close any quote"
                )


def misspelt_variables() -> dict[str, str]:
    """Variables that are nearly ours, with what was probably meant.

    Others with the prefix are left alone: Kubernetes sets several for a service named scanner.
    """
    known = [variable(name) for name in Settings.model_fields]
    return {
        name: nearest[0]
        for name in [*map(str.upper, os.environ), *_named_in_env_file()]
        if name not in known and (nearest := get_close_matches(name, known, n=1, cutoff=0.9))
    }
