"""The rate of discovery at every page size and table size. A planner cliff would show as a dip."""

from collections import defaultdict
from collections.abc import AsyncIterator
from statistics import median

from matplotlib.figure import Figure as Plot

from benchmarks.bench import Bench
from benchmarks.results import Figure
from benchmarks.rig import Rig

_SOURCES = ("parts", "sessions", "rollups", "owners")


async def cliffs(bench: Bench) -> AsyncIterator[Figure]:
    rigs = [await bench.stats(bench.parts // share) for share in (100, 10, 1)]
    curves = {f"parts, {rig.parts:,} rows": _rates(rig, "parts") for rig in rigs}
    curves |= {source: _rates(rigs[-1], source) for source in _SOURCES[1:]}

    plot = Plot(figsize=(8, 4.2), layout="constrained")
    axes = plot.subplots()
    for label, rates in curves.items():
        style = "-" if label.startswith("parts") else "--"
        axes.loglog(list(rates), list(rates.values()), style, marker=".", label=label)
    axes.set_xlabel("Rows in the page")
    axes.set_ylabel("Rows checked per second")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    plot.savefig(bench.folder / "page-sizes.png", dpi=110)

    dips = [
        rate / max(list(rates.values())[: position + 1])
        for rates in curves.values()
        for position, rate in enumerate(rates.values())
    ]
    result = f"{min(dips):.0%} of the best smaller size's rate"
    yield Figure("The worst single page size in the plot", result)


def _rates(rig: Rig, source: str) -> dict[int, float]:
    """With a distant target, pages grow by half each time, and so pass through every size."""
    seconds = defaultdict(list)
    arguments = ("--source", source, "--page-target", "4s", "--statement-timeout", "1m")
    for page in rig.start("audit", *arguments).finish(None).pages()[1:]:
        if page["examined"] == page["size"]:
            seconds[page["size"]].append(page["seconds"])
    return {size: size / median(times) for size, times in sorted(seconds.items())}
