"""Going through a database: its samples, its relations, and then each table's columns."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import TypeVar

from scanner.discover.account import Discovery
from scanner.discover.examination import Examination, Ground
from scanner.discover.found import Found
from scanner.discover.names import is_a_stamp
from scanner.discover.parents import likeliest_links
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.references import find_references
from scanner.discover.relations import find_relations
from scanner.discover.sample import Sample, draw
from scanner.discover.scope import read_scope
from scanner.discover.workers import Examine, workers
from scanner.errors import ScannerError
from scanner.runner.runner import Runner, ShowProgress

T = TypeVar("T")
_AT_ONCE = 3  # tables at full duty: one's results are compared while the others' statements run
_WORTH_PROCESSES = 20  # tables. Starting one takes as long as a few of them do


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
    found, chosen, at_once = Discovery(scope.database), scope.chosen, _at_once(runner)

    async def sample(name: str) -> Sample | None:
        try:
            return await reader.once(partial(draw, name=name, bare=scope.needed[name]))
        except Unreadable as error:
            found.not_examined[name] = str(error)
            return None

    drawn = await _for_each([*scope.needed], [sample] * at_once, partial(show, "sampling tables"))
    samples = {name: each for name in scope.needed if (each := drawn[name])}
    relations = await find_relations(reader, samples, scope.foreign_keys)
    ground = Ground(samples, relations.links(likeliest_links(relations)), scope.zones)

    filled = [name for name in chosen if name in samples and samples[name].rows]
    found.looked_at["table"] = len(filled)
    found.looked_at["empty table"] = len(samples.keys() & chosen) - len(filled)
    for part in await _examine(runner, ground, filled, partial(show, "testing formulas")):
        found.add(part)

    examination = Examination(reader, ground)
    found.keep(await examination.on_sound_ground(found.claims))
    found.thin.sort()
    proofs = [claim.guess for claim in found.claims if claim.guess and _is_a_proof(claim)]
    found.references = await find_references(reader, relations, proofs, chosen)
    found.withhold_passwords()
    found.not_examined = dict(sorted((found.not_examined | relations.not_examined).items()))
    found.unexplained = dict(sorted(found.unexplained.items()))
    return found


async def _examine(
    runner: Runner, ground: Ground, tables: Sequence[str], show: Callable[[int, int], object]
) -> list[Discovery]:
    """In the order of the tables, whichever is done first."""
    at_once = min(_at_once(runner), len(tables))
    # The widest take longest, and one that began last would keep the others waiting.
    widest = sorted(tables, key=lambda name: -len(ground.samples[name].table.columns))
    async with AsyncExitStack() as stack:
        examiners: list[Examine] = [Examination(Reader(runner), ground).examine] * at_once
        if at_once > 1 and len(tables) >= _WORTH_PROCESSES:
            runner.db.close_idle()  # the workers' connections take their place
            examiners = await stack.enter_async_context(workers(at_once, runner.settings, ground))
        parts = await _for_each(widest, examiners, show)
    return [parts[name] for name in tables]


def _at_once(runner: Runner) -> int:
    """Rests are counted in one process, so a duty cycle takes one table at a time."""
    if runner.duty.share < 1:
        return 1
    return runner.settings.jobs if "jobs" in runner.settings.model_fields_set else _AT_ONCE


async def _for_each(
    tables: Sequence[str],
    doers: Sequence[Callable[[str], Awaitable[T]]],
    show: Callable[[int, int], object],
) -> dict[str, T]:
    waiting, done = iter(tables), dict[str, T]()

    async def work(do: Callable[[str], Awaitable[T]]) -> None:
        for name in waiting:
            done[name] = await do(name)
            show(len(done), len(tables))

    await asyncio.gather(*map(work, doers))
    return done


def _is_a_proof(value: Found) -> bool:
    """Of the relations that it goes through. A flag or a stamp goes with too many things."""
    if value.guess and value.guess.path.by_shared_columns:
        return False  # a rollup is no parent of the rows that it sums up
    loose = is_a_stamp(value.column.name) or (value.guess and value.guess.measure.is_flag)
    return not value.doubts or not (value.differed or loose)
