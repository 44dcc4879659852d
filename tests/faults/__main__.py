"""The soak: `python -m tests.faults --faults 1000 --seed 1`."""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path

from tests.faults.jobs import JobsTrial
from tests.faults.trial import Trial, plan


async def soak(faults, seed, calm):
    with tempfile.TemporaryDirectory(prefix="scanner-soak-") as folder:
        async with Trial(Path(folder), seed) as trial:
            await trial.run(plan(faults, seed), calm)
    print(trial.report())
    problems = trial.problems
    for replica in (False, True):
        with tempfile.TemporaryDirectory(prefix="scanner-soak-") as folder:
            async with JobsTrial(Path(folder), seed, replica=replica) as jobs:
                await jobs.run(max(1, faults // 20))
        print(f"\n| `sweep --jobs 3`, {'with' if replica else 'without'} a replica | |\n|---|--:|")
        print(*(f"| {name} | {value:,} |" for name, value in jobs.figures.items()), sep="\n")
        problems += jobs.problems
    return "\n".join(problems) or None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--calm",
        type=float,
        default=0,
        help="seconds between a daemon's faults, so more fuses blow",
    )
    arguments = parser.parse_args()
    if arguments.faults < 1:
        parser.error("--faults must be at least 1")
    # The developer's own settings must never reach the daemons.
    for name in list(os.environ):
        if name.upper().startswith(("SCANNER_", "PG", "DATABASE_URL")) and name != "SCANNER_PG_BIN":
            del os.environ[name]
    sys.exit(asyncio.run(soak(arguments.faults, arguments.seed, arguments.calm)))
