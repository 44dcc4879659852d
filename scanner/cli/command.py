"""Turning an async function of the settings into a command, with a flag for each setting."""

import asyncio
import gc
import inspect
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from typing import Annotated, Any

import typer

from scanner.db.database import Database
from scanner.errors import ScannerError
from scanner.install.installing import require_installed
from scanner.log import log, without_passwords
from scanner.log_format import configure_logging
from scanner.plan.binding import Binding
from scanner.profile.loading import load_profiles
from scanner.profile.model import Profile
from scanner.settings import Settings, flag, load_settings, misspelt_variables
from scanner.tenants.admission import admit_all
from scanner.tenants.finding import bind

Action = Callable[..., Coroutine[Any, Any, int | None]]
Sources = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only this source. May be repeated.")
]
Owners = Annotated[
    list[str] | None,
    typer.Option("--owner", metavar="OWNER", help="Only this owner. May be repeated."),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="A duration such as 2h, or a timestamp (UTC by default)."),
]
Yes = Annotated[bool, typer.Option("--yes", help="Do it. Without this, only say what is lost.")]
HOLDS = (
    *("max_replica_lag", "max_active_backends"),
    *("max_wal_rate", "max_archive_queue", "yield_to_vacuum"),
)
_SWITCHES = ("yield_to_vacuum",)  # their flags take no value
_SCHEMA = inspect.Parameter(
    "schema",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this tenant. May be repeated.")
    ],
)
_ALWAYS = (
    *("database_url", "profile", "statement_timeout", "lock_timeout"),
    *("log_level", "log_format"),
)


def command(
    *names: str, fixed: Mapping[str, object] = {}, tenants: bool = True, **aliases: str
) -> Callable[[Action], Callable[..., None]]:
    """The action takes the settings first and returns its exit code.

    `names` are the settings that it takes as flags, beside those that all commands do;
    `aliases` are more such settings, each with a second flag. `fixed` gives values that only a
    flag can change, whatever the environment says. With `tenants` it takes `--schema`.
    """
    wanted = [*names, *aliases, *_ALWAYS]

    def decorate(action: Action) -> Callable[..., None]:
        def invoke(**arguments: object) -> None:
            flags = {name: value for name in wanted if (value := arguments.pop(name)) is not None}
            only: Any = arguments.pop("schema") if tenants else None
            settings = load_settings(**{**fixed, **flags}).narrowed(only or ())
            configure_logging(settings.log_level, settings.log_format)
            for name, meant in misspelt_variables().items():
                log.warning("unknown setting", name=name, did_you_mean=meant)
            gc.freeze()  # pages make many small objects, and collections would visit every module
            raise typer.Exit(asyncio.run(action(settings, **arguments)) or 0)

        own = list(inspect.signature(action).parameters.values())[1:]
        parameters = [
            *own,
            *([_SCHEMA] if tenants else []),
            *(_flag_for(name, aliases.get(name)) for name in wanted),
        ]
        invoke.__name__, invoke.__doc__ = action.__name__, action.__doc__
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return invoke

    return decorate


def paced(*names: str, tenants: bool = True) -> Callable[[Action], Callable[..., None]]:
    """The daemon's duty cycle is often in the environment, and these run at full speed anyway."""
    return command(
        "page_size",
        "page_target",
        "duty_cycle",
        *names,
        *HOLDS,
        fixed={"duty_cycle": 1},
        tenants=tenants,
    )


def print_source(text: str) -> None:
    """SQL and TOML are read back as UTF-8, and an escape in place of a letter would change them."""
    sys.stdout.buffer.write(f"{text}\n".encode())


def print_failures(*failures: ScannerError) -> int:
    """Gives the highest of their exit codes."""
    for failure in failures:
        print(f"scanner: {without_passwords(str(failure))}", file=sys.stderr)
    return max(failure.exit_code for failure in failures)


def _flag_for(name: str, alias: str | None) -> inspect.Parameter:
    is_switch = name in _SWITCHES
    option = typer.Option(
        *filter(None, (alias, f"{flag(name)}/{flag(f'no_{name}')}" if is_switch else flag(name))),
        help=Settings.model_fields[name].description,
        metavar=None if is_switch else "VALUE",
        rich_help_panel="Settings",
    )
    annotation = Annotated[bool | None, option] if is_switch else Annotated[str | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


@asynccontextmanager
async def opened(settings: Settings) -> AsyncIterator[tuple[Database, list[Profile]]]:
    """It has not yet tried to reach the database."""
    profiles = load_profiles(settings.profile)
    async with settings.database() as db:
        if db.target.ignored:
            log.warning(
                "the driver cannot use these preferred connection settings", names=db.target.ignored
            )
        yield db, profiles


@asynccontextmanager
async def connected(settings: Settings) -> AsyncIterator[tuple[Database, list[Binding]]]:
    async with opened(settings) as (db, profiles):
        yield db, await bind(db, profiles, settings.schemas)


@asynccontextmanager
async def installed(
    settings: Settings, *, working: bool = True
) -> AsyncIterator[tuple[Database, list[Binding]]]:
    """A command that is `working` on the tables needs the right ones, and takes new tenants on."""
    async with opened(settings) as (db, profiles):
        bindings = await bind(db, profiles, settings.schemas)
        await require_installed(db, bindings, strict=working)
        if working:
            await admit_all(db, bindings, profiles)
        yield db, bindings
