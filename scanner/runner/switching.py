"""Setting and lifting the pauses that `pause` and `resume` name."""

from collections.abc import AsyncIterator, Sequence

from scanner.db.database import Database
from scanner.plan.binding import Binding
from scanner.runner.source_option import named_sources
from scanner.store.pauses import set_paused, switches_on
from scanner.tenants.admission import admit_all


async def switch(
    db: Database,
    bindings: Sequence[Binding],
    schemas: Sequence[str],
    sources: Sequence[str],
    paused: bool,
    reason: str | None = None,
) -> AsyncIterator[str]:
    """Switch these sources, or with none whole profiles. Gives each one's label once it is done."""
    switched = _switched(bindings, schemas)
    await admit_all(db, switched, [binding.profile for binding in bindings])
    names = named_sources(bindings, sources)
    for binding in switched:
        if not sources:
            await set_paused(db, [binding.name], paused, "", reason)
            yield binding.name
        for source in binding.profile.source_names:
            if source in names:
                await set_paused(db, [binding.name], paused, source, reason)
                yield f"{binding.name}/{source}"


async def still_paused(
    db: Database, bindings: Sequence[Binding], schemas: Sequence[str]
) -> AsyncIterator[tuple[Binding, str]]:
    """Each switch that is on, with its source. That is empty for a whole profile's or tenant's."""
    for binding in _switched(bindings, schemas):
        for source in await switches_on(db, binding.name):
            if not source or source in binding.profile.source_names:
                yield binding, source


def _switched(bindings: Sequence[Binding], schemas: Sequence[str]) -> list[Binding]:
    """A whole profile's switch takes its tenants' with it, also those that are yet to come."""
    return [binding for binding in bindings if bool(binding.tenant) == bool(schemas)]
