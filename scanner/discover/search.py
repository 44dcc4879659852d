"""Going through a database: its samples, its relations, and then each table's columns."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from scanner.discover.account import Discovery
from scanner.discover.examination import Examination
from scanner.discover.found import Found
from scanner.discover.parents import likeliest_links
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.references import find_references
from scanner.discover.relations import find_relations
from scanner.discover.sample import Sample, draw, kind_of
from scanner.discover.scope import read_scope
from scanner.errors import ScannerError
from scanner.runner.runner import Runner, ShowProgress

_AT_ONCE = 3  # tables at full duty: one's results are compared while the others' statements run


async def discover(
    runner: Runner,
    schemas: Sequence[str],
    tables: Sequence[str],
    show: ShowProgress,
    given: Sequence[str] = (),
) -> Discovery:
    """`schemas` and `tables` narrow where values are sought. Their children may be anywhere."""
    reader = Reader(runner)
    try:
        scope = await reader.once(
            partial(read_scope, schemas=schemas, tables=tables, relations=given)
        )
    except Unreadable as error:
        raise ScannerError(f"cannot list the tables: {error}") from None
    found, chosen = Discovery(scope.database), scope.chosen
    at_once = _AT_ONCE if runner.duty.share == 1 else 1
    drawn: dict[str, Sample] = {}

    async def sample(name: str) -> None:
        try:
            drawn[name] = await reader.once(partial(draw, name=name, bare=scope.needed[name]))
        except Unreadable as error:
            found.not_examined[name] = str(error)

    await _for_each(list(scope.needed), sample, at_once, partial(show, "sampling tables"))
    samples = {name: drawn[name] for name in scope.needed if name in drawn}
    relations = await find_relations(reader, samples, scope.foreign_keys)
    links = relations.links(likeliest_links(relations))
    examination = Examination(reader, links, scope.zones, found, samples)

    async def examine(name: str) -> None:
        if name in samples:
            found.looked_at["table" if samples[name].rows else "empty table"] += 1
        if name in samples and samples[name].rows:
            await examination.examine(samples[name])

    await _for_each(chosen, examine, at_once, partial(show, "testing formulas"))
    found.claims.sort(key=lambda claim: chosen.index(claim.sample.table.name))
    found.claims, found.thin = await examination.on_sound_ground(found.claims), sorted(found.thin)
    proofs = [claim.guess for claim in found.claims if claim.guess and _is_a_proof(claim)]
    found.references = await find_references(reader, relations, proofs, chosen)
    found.not_examined = dict(sorted((found.not_examined | relations.not_examined).items()))
    found.unexplained = dict(sorted(found.unexplained.items()))
    return found


async def _for_each(
    tables: Sequence[str],
    do: Callable[[str], Awaitable[None]],
    at_once: int,
    show: Callable[[int, int], object],
) -> None:
    waiting, done = iter(tables), 0

    async def work() -> None:
        nonlocal done
        for name in waiting:
            await do(name)
            show(done := done + 1, len(tables))

    await asyncio.gather(*(work() for _ in range(at_once)))


def _is_a_proof(value: Found) -> bool:
    """Of the relations that it goes through. A flag goes with too many things."""
    if value.guess and value.guess.path.by_shared_columns:
        return False  # a rollup is no parent of the rows that it sums up
    return not value.doubts or not (value.differed or kind_of(value.column) == "boolean")
