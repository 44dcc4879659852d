"""The rate of discovery at every page size and table size. A planner cliff would show as a dip."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure as Plot

from benchmarks.results import Figure
from benchmarks.rig import Rig

_SOURCES = ("parts", "sessions", "rollups", "owners")


def cliffs(rigs: Sequence[Rig], whole: Rig, runs: int, picture: Path) -> Figure:
    curves = {f"parts, {rig.parts:,} rows": _rates(rig, "parts", runs) for rig in rigs}
    curves |= {source: _rates(whole, source, runs) for source in _SOURCES[1:]}

    plot = Plot(figsize=(8, 4.2), layout="constrained")
    axes = plot.subplots()
    for label, rates in curves.items():
        style = "-" if label.startswith("parts") else "--"
        axes.loglog(list(rates), list(rates.values()), style, marker=".", label=label)
    axes.set_xlabel("Rows in the page")
    axes.set_ylabel("Rows checked per second")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    plot.savefig(picture, dpi=110)

    dips = [
        rate / max(list(rates.values())[: position + 1])
        for rates in curves.values()
        for position, rate in enumerate(rates.values())
    ]
    result = f"{min(dips):.0%} of the best smaller size's rate"
    return Figure("The worst page size, on any table", result)


def _rates(rig: Rig, source: str, runs: int) -> dict[int, float]:
    """With a distant target, pages grow by half each time, and so pass through every size."""
    seconds = defaultdict(list)
    for _ in range(runs):
        arguments = ("--source", source, "--page-target", "4s", "--statement-timeout", "1m")
        process = rig.start("audit", *arguments)
        process.popen.wait()
        for page in process.pages()[1:]:
            if page["examined"] == page["size"]:
                seconds[page["size"]].append(page["seconds"])
    return {size: size / median(times) for size, times in sorted(seconds.items())}
