"""What changes when a table grows tenfold, and a thousandfold."""

from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from benchmarks.bench import Bench
from benchmarks.forum import QUERY_FORM, Forum, seeded
from benchmarks.results import Figure, at_most, rounds


async def _audit_one_owner(forum: Forum) -> float:
    process = forum.rig.scanner("audit", "--owner", "501", profile=forum.profile)
    (page,) = process.pages()
    return float(page["seconds"]) * 1000


async def scaling(bench: Bench) -> AsyncIterator[Figure]:
    tiny = await bench.shared(seeded, bench.parts // 100, 1)
    large = await bench.shared(seeded, bench.parts * 10, 1)
    middle = await seeded(bench.server, bench.parts, 1)
    for forum in (tiny, middle, large):
        await forum.install(form=QUERY_FORM)
    start_up = await middle.start_up()
    memory: dict[Forum, list[float]] = defaultdict(list)

    async def per_row(forum: Forum) -> float:
        process = await forum.sweep(await forum.damage())
        memory[forum].append(process.memory)
        return (process.seconds - start_up) / forum.rows * 1e6

    took = await rounds(
        bench.runs, {"middle": partial(per_row, middle), "large": partial(per_row, large)}
    )
    title = f"A sweep of {large.rows:,} counts against {middle.rows:,}: time per row"
    yield at_most(title, took["large"], took["middle"], 1.3, "µs")
    figure = at_most("The same: peak memory", memory[large], memory[middle], 1.1, "MB")
    met = figure.met and max(memory[large]) < 100
    yield replace(figure, goal=f"{figure.goal}, under 100 MB", met=met)
    took = await rounds(
        2 * bench.runs + 1,
        {"large": partial(_audit_one_owner, large), "tiny": partial(_audit_one_owner, tiny)},
    )
    title = f"The page of `audit --owner`, at {large.rows:,} rows against {tiny.rows:,}"
    yield at_most(title, took["large"], took["tiny"], 1.2, "ms")
