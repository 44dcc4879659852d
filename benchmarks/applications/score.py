"""Runs `scanner discover`, and judges its claims on the undamaged data."""

import json
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import asyncpg

from benchmarks.applications.runtimes import run
from benchmarks.applications.truth import Formula, Truth


@dataclass
class Score:
    in_family: int
    claims: int
    seconds: float
    found: int = 0  # of those in the families
    false: int = 0
    notes: list[str] = field(default_factory=list)


def discover(url: str, folder: Path) -> tuple[list[Formula], float]:
    """Its claims, and the seconds that the whole command took."""
    command, began = (sys.executable, "-m", "scanner", "discover", "--json"), time.perf_counter()
    output = run(*command, folder=folder, environment={"SCANNER_DATABASE_URL": url})
    seconds = time.perf_counter() - began
    lines = [json.loads(line) for line in output.splitlines()]
    return [Formula(line["table"], line["column"], line["formula"]) for line in lines], seconds


async def _fault(clean: asyncpg.Connection, claim: Formula, truth: Truth | None) -> str | None:
    try:
        wrong, rows = await claim.differences(clean, truth.sql if truth else claim.stored)
    except asyncpg.PostgresError as error:
        return f"fails: {error}"
    if truth is None:
        return f"not listed; differs from what is stored in {wrong} of {rows} rows"
    return f"differs from the true formula in {wrong} of {rows} rows" if wrong else None


async def judge(
    claims: list[Formula],
    seconds: float,
    listed: list[Truth],
    clean: asyncpg.Connection,
    examined: asyncpg.Connection,
) -> Score:
    """`examined` is the database that discovery read: `clean` itself, or a damaged copy."""
    by_column = {(truth.table, truth.column): truth for truth in listed}
    score = Score(sum(not truth.outside for truth in listed), len(claims), seconds)
    right = set()
    for claim in claims:
        truth = by_column.get((claim.table, claim.column))
        if fault := await _fault(clean, claim, truth):
            score.false += 1
            score.notes.append(f"FALSE {claim} ({fault})")
        else:
            right.add(truth)
    for truth in listed:
        if truth.outside:
            if truth in right:
                score.notes.append(f"FOUND outside the families: {truth}")
        elif truth in right:
            score.found += 1
        else:
            # Damage to a formula's inputs adds to the damage to its column.
            wrong, rows = await truth.differences(examined, truth.stored)
            score.notes.append(f"MISSED {truth} ({wrong} of {rows} rows had drifted)")
    return score
