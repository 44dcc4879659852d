"""The three places that a rollout may connect to. No message repeats a URL or a password."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field

from scanner.errors import ScannerError
from scanner.profile.values import read_text
from scanner.rollout.documents import parse_jsonc, read_document
from scanner.rollout.values import Target

_LOOPBACK = "127.0.0.1"
_DOCKER_TIMEOUT = 20
_RELINK = "run supabase link again"
_REF_FORMS = (
    r"([a-z0-9]{20})",
    r"(?:https?://)?(?:app\.)?supabase\.com/(?:dashboard/)?project/([a-z0-9]{20})(?:[/?#].*)?",
    r"(?:https?://)?(?:db\.)?([a-z0-9]{20})\.supabase\.co(?:[/?#].*)?",
)
# urlsplit rejects the [YOUR-PASSWORD] placeholder that the CLI may leave in this URL.
_URL = re.compile(
    r"postgres(?:ql)?://(?P<user>[^:@/]+)(?::[^@]*)?@(?P<host>[\w.-]+)(?::(?P<port>[0-9]+))?"
    r"/(?P<database>[^?#]*)(?:\?(?P<query>[^#]*))?"
)
_POOLER = re.compile(r"[a-z0-9-]+\.pooler\.supabase\.com")
_CONFIGS = ("config.json", "config.jsonc", "config.toml")
_TLS_MODES = ("require", "verify-ca", "verify-full")
_IMAGE = re.compile(r"(?:.+/)?supabase/postgres(?:[:@].+)?")


class _Database(BaseModel):
    port: int = Field(default=54322, ge=1, le=65535)


class _Config(BaseModel):
    project_id: str = Field(default="", min_length=1)
    db: _Database = _Database()


def check_ref(text: str) -> str:
    for form in _REF_FORMS:
        if match := re.fullmatch(form, text.strip().lower()):
            return match[1]
    raise ScannerError(
        "--target-ref must be a project's 20-character ref, or its dashboard address"
    )


def linked_target(root: Path, ref: str) -> Target:
    ref = check_ref(ref)
    if _linked_file(root, "project-ref") != ref:
        raise ScannerError(f"the linked project is not {ref}: check --target-ref, or {_RELINK}")
    # `supabase link --skip-pooler` removes this file.
    pooled = os.path.lexists(root / "supabase/.temp/pooler-url")
    direct = f"postgresql://postgres@db.{ref}.supabase.co:5432/postgres"
    url = _URL.fullmatch((pooled and _linked_file(root, "pooler-url")) or direct)
    if not url:
        raise ScannerError(f"supabase/.temp/pooler-url is not a PostgreSQL URL: {_RELINK}")
    host = url["host"].lower()
    is_pooler = _POOLER.fullmatch(host)
    if not is_pooler and host != f"db.{ref}.supabase.co":
        raise ScannerError("the linked host is not Supabase's own for this project")
    if url["user"] != (f"postgres.{ref}" if is_pooler else "postgres"):
        raise ScannerError("the linked user name is not this project's postgres user")
    if url["port"] == "6543":
        raise ScannerError(
            "the linked port is 6543, the transaction pooler, which does not keep a session: "
            f"update the Supabase CLI and {_RELINK}"
        )
    if url["port"] not in (None, "5432"):
        raise ScannerError("the linked port must be 5432")
    if url["database"] != "postgres":
        raise ScannerError("the linked database must be postgres")
    sslmode = _sslmode(url["query"] or "")
    password = os.environ.get("SUPABASE_DB_PASSWORD")
    if not password:
        raise ScannerError("set SUPABASE_DB_PASSWORD to the project's database password")
    return Target("linked", host, 5432, url["user"], password, sslmode)


def _linked_file(root: Path, name: str) -> str:
    try:
        return read_text(root / "supabase/.temp" / name).strip()
    except ValueError as error:
        raise ScannerError(f"supabase/.temp/{name} {error}; run supabase link") from None


def _sslmode(query: str) -> str:
    mode = "require"
    for name, mode in parse_qsl(query, keep_blank_values=True):
        if name != "sslmode":
            raise ScannerError("the linked URL has runtime settings: only sslmode is allowed")
        if mode not in _TLS_MODES:
            raise ScannerError(
                "the linked URL does not require TLS: use sslmode require or stronger"
            )
    return mode


def sandbox_target(folder: Path) -> Target:
    """`folder` holds supabase/ with its config file, or is that supabase folder."""
    path = _config_file(folder)
    parse = tomllib.loads if path.suffix == ".toml" else parse_jsonc
    config = read_document(path, f"the sandbox's {path.name}", parse, _Config)
    project = config.project_id or path.parent.resolve().parent.name
    # The CLI makes a project's id fit for a container's name.
    project = re.sub(r"[^A-Za-z0-9_.-]+", "_", project).lstrip("_.-")[:40]
    name, port = f"supabase_db_{project}", config.db.port
    try:
        container = _container(name, port, json.loads(_inspect(name))[0])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ScannerError("docker inspect gave an answer that is not understood") from None
    return Target(
        "supabase-sandbox", _LOOPBACK, port, "postgres", "postgres", "disable", container=container
    )


def _config_file(folder: Path) -> Path:
    """The one that the CLI reads: JSON comes before TOML."""
    for place in (folder / "supabase", folder):
        found = [name for name in _CONFIGS if os.path.lexists(place / name)]
        if found[:2] == ["config.json", "config.jsonc"]:
            raise ScannerError("the sandbox has both config.json and config.jsonc: keep one")
        if found:
            return place / found[0]
    raise ScannerError(
        "the sandbox has no supabase/config.toml, config.json or config.jsonc that can be read"
    )


def _inspect(name: str) -> bytes:
    try:
        return subprocess.run(
            ["docker", "inspect", "--type", "container", name],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_DOCKER_TIMEOUT,
            check=True,
        ).stdout
    except OSError:
        raise ScannerError("docker cannot be run: install it, or use --local-port") from None
    except subprocess.TimeoutExpired:
        raise ScannerError(f"docker did not answer in {_DOCKER_TIMEOUT} s") from None
    except subprocess.CalledProcessError as error:
        raise ScannerError(
            f"docker cannot inspect {name} (exit code {error.returncode}): "
            "start Docker, then run supabase start in the sandbox"
        ) from None


def _container(name: str, port: int, state: dict[str, Any]) -> dict[str, object]:
    """The container's image and limits, with None for no limit."""
    if not state["State"]["Running"] or state["State"].get("Paused"):
        raise ScannerError(f"{name} is not running: run supabase start in the sandbox")
    image = state["Config"]["Image"]
    if not _IMAGE.fullmatch(image):
        raise ScannerError(f"{name} does not use Supabase's PostgreSQL image")
    bindings = (state["NetworkSettings"]["Ports"] or {}).get("5432/tcp") or []
    if not any(
        binding["HostPort"] == str(port) and binding["HostIp"] in ("", "0.0.0.0", _LOOPBACK)
        for binding in bindings
    ):
        raise ScannerError(f"{name} does not publish PostgreSQL on local port {port}")
    limits = state["HostConfig"]
    quota = max(limits.get("CpuQuota") or 0, 0) / (limits.get("CpuPeriod") or 100_000)
    return {
        "image": image,
        "memory_limit_bytes": limits.get("Memory") or None,
        "cpu_limit": (limits.get("NanoCpus") or 0) / 1e9 or quota or None,
    }


def local_target(port: int) -> Target:
    if not 1 <= port <= 65535:
        raise ScannerError("--local-port must be from 1 to 65535")
    password = os.environ.get("PGPASSWORD") or "postgres"
    return Target("local-postgres", _LOOPBACK, port, "postgres", password, "disable")
