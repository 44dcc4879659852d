"""Which of the loaded profiles' sources a `--source` means."""

from collections.abc import Iterable, Sequence

import asyncpg

from scanner.db.database import Database
from scanner.db.failures import RECORDED, describe, refusal
from scanner.errors import ScannerError
from scanner.plan.binding import Binding
from scanner.profile.model import suggestion


def choose_sources(bindings: Sequence[Binding], wanted: Sequence[str]) -> list[tuple[Binding, str]]:
    """The sources with these names, in every profile that has them. No names means all."""
    names = named_sources(bindings, wanted)
    every = [(binding, name) for binding in bindings for name in binding.source_names]
    return [(binding, name) for binding, name in every if name in names or not wanted]


def named_sources(bindings: Sequence[Binding], wanted: Sequence[str]) -> set[str]:
    known = list(dict.fromkeys(name for b in bindings for name in b.profile.source_names))
    names = set()
    for text in map(str.strip, wanted):
        matches = [text] if text in known else [n for n in known if n.lower() == text.lower()]
        if not matches:
            hint = suggestion(text, known) or f"; there are: {', '.join(known) or 'none'}"
            raise ScannerError(f"no source is named {text!r}{hint}")
        names.update(matches)
    return names


def refused(label: str, error: Exception) -> ScannerError:
    """A mistake in one source, with its name and the exit code that it would end a command with."""
    failure = refusal(error) if isinstance(error, asyncpg.PostgresError) else error
    named = ScannerError(f"{label} was left out: {failure}")
    if isinstance(failure, ScannerError):
        named.exit_code = failure.exit_code
    return named


async def misfit(db: Database, binding: Binding, sources: Iterable[str]) -> str | None:
    """Look these sources up. A mistake is raised; a tenant's is given, to stop no other."""
    try:
        async with db.transaction(read_only=True, schema=binding.schema) as tx:
            for name in sources:
                await binding.lookups.owned_by(tx, binding.profile.source(name))
    except RECORDED as error:
        if not binding.tenant:
            raise
        return describe(error)
    return None
