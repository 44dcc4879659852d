"""How often `causes` puts one faulty statement above twenty sound ones on the same rows."""

import asyncio
import json
import random
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import asyncpg

from benchmarks.bench import Bench
from benchmarks.forum import CAUSES, SQL, Forum, seeded
from benchmarks.results import Figure
from scanner.masking import masked

_SEEDS, _MEMBERS = 20, 100
_CLIENTS, _EACH, _RATE = 4, 150, 150  # statements of each client, and a second
_FAULTY = 20  # of those 600


class Verdict(NamedTuple):
    first: bool  # the faulty statement is ranked first
    named: bool  # and with enough evidence
    misnamed: bool  # a sound one is ranked first, with enough evidence


def _statements(forum: Forum, name: str) -> list[str]:
    listed = forum.statement(name, a_post=str(SQL["a_post"]))
    return [statement.strip() for statement in listed.split(";")]


async def _client(forum: Forum, statements: Sequence[str], dice: random.Random) -> None:
    connection = await asyncpg.connect(forum.rig.url)
    for statement in statements:
        await asyncio.sleep(dice.expovariate(_RATE))
        await connection.execute(statement, dice.randint(1, _MEMBERS))
    await connection.close()


async def _run_load(forum: Forum, seed: int) -> str:
    """Gives the statement that was faulty."""
    dice = random.Random(seed)
    sound, faults = _statements(forum, "sound"), _statements(forum, "faulty")
    faulty = faults[seed % len(faults)]
    # Some sound statements are much rarer than the faulty one, and some much more common.
    weights = [10 ** dice.uniform(0, 1.5) for _ in sound]
    load = [*sound, *[faulty] * _FAULTY]
    load += dice.choices(sound, weights, k=_CLIENTS * _EACH - len(load))
    dice.shuffle(load)
    await forum.forget()
    await asyncio.gather(
        *(_client(forum, load[n::_CLIENTS], random.Random(f"{seed} {n}")) for n in range(_CLIENTS))
    )
    return faulty


async def _verdict(forum: Forum, faulty: str) -> Verdict:
    await forum.worked_off()
    assert not await forum.value("wrong")
    ranking = forum.rig.scanner("causes", "--json", "--limit", "1", profile=forum.profile)
    lines = map(json.loads, ranking.log.read_text().splitlines())
    (top,) = [line for line in lines if "drifted" in line]
    first, enough = top["statement"] == masked(faulty), top["enough_evidence"]
    return Verdict(first, named=first and enough, misnamed=enough and not first)


def _figure(case: str, verdicts: Sequence[Verdict]) -> Figure:
    first, named, misnamed = map(sum, zip(*verdicts, strict=True))
    runs = len(verdicts)
    return Figure(
        case,
        f"ranked first in **{first} of {runs}** runs, and named in {named}; "
        f"a sound one named in {misnamed}",
        f"first in at least {runs - 1}, and no sound one named",
        first >= runs - 1 and not misnamed,
    )


async def watch_causes(bench: Bench) -> AsyncIterator[Figure]:
    seeds = range(bench.window(_SEEDS))
    forum = await seeded(bench.server, _MEMBERS, 10)
    await forum.install(CAUSES)
    async with forum.daemon():
        verdicts = [await _verdict(forum, await _run_load(forum, seed)) for seed in seeds]
    yield _figure("Causes: one faulty statement among 20 sound ones on the same rows", verdicts)

    verdicts = []
    for seed in seeds:
        faulty = await _run_load(forum, seed)
        async with forum.daemon():
            verdicts.append(await _verdict(forum, faulty))
    yield _figure("The same, with a daemon that is all 600 statements behind", verdicts)
