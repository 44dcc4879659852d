"""Planning and applying a write of every row, when the table grows tenfold."""

from collections import defaultdict
from collections.abc import AsyncIterator

from benchmarks.bench import Bench
from benchmarks.forum import seeded
from benchmarks.mass_repair import SQL
from benchmarks.results import Figure, at_most


async def plans(bench: Bench) -> AsyncIterator[Figure]:
    large = await seeded(bench.server, bench.parts, 1)
    small = await seeded(bench.server, bench.parts // 10, 1)
    for forum in (large, small):
        await forum.install('action = "report"\n')
    start_up = await small.start_up()
    per_row, memory = defaultdict(list), defaultdict(list)
    for _ in range(bench.runs):
        for forum in (large, small):
            await forum.forget()
            await forum.rig.do(SQL["break_every_count"])
            await forum.rig.do("vacuum members")
            for command, *arguments in (("plan", "-o", "all.plan"), ("apply", "all.plan")):
                process = await forum.rig.watched(command, *arguments, profile=forum.profile)
                per_row[command, forum].append((process.seconds - start_up) / forum.rows * 1e6)
                memory[command, forum].append(process.memory)
            assert await forum.value("written") == forum.rows
    for command in ("plan", "apply"):
        title = f"`{command}` of {large.rows:,} rows against {small.rows:,}: time per row"
        yield at_most(title, per_row[command, large], per_row[command, small], 1.3, "µs")
        title = "The same: peak memory"
        yield at_most(title, memory[command, large], memory[command, small], 1.1, "MB")
