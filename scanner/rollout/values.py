"""What a rollout applies, and where."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

MIGRATIONS = "supabase/migrations"


@dataclass(frozen=True)
class Release:
    """A manifest that has been checked against the repository."""

    root: Path
    head: str
    added: list[str]  # the manifest's file names, in order
    files: dict[str, bytes] = field(repr=False)  # every migration at `head`, in order


@dataclass(frozen=True)
class Target:
    kind: Literal["linked", "supabase-sandbox", "local-postgres"]
    host: str = field(repr=False)
    port: int
    user: str = field(repr=False)
    password: str = field(repr=False)
    sslmode: str
    database: str = "postgres"
    container: dict[str, object] | None = None  # its image and limits
