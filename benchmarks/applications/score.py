"""Runs `scanner discover`, and judges its claims on the undamaged data."""

import json
import sys
import time
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import asyncpg

from benchmarks.applications.runtimes import run
from benchmarks.applications.truth import Formula, Reference, Truth

_SCANNER = (sys.executable, "-m", "scanner")
PROFILE = "discovered.toml"
_NOT_VALID = """
    select (pg_identify_object('pg_class'::regclass, conrelid, 0)).identity,
        (select string_agg(attname, ', ' order by array_position(conkey, attnum))
            from pg_attribute where attrelid = conrelid and attnum = any(conkey)),
        (pg_identify_object('pg_class'::regclass, confrelid, 0)).identity
    from pg_constraint where contype = 'f' and not convalidated
"""


@dataclass(frozen=True)
class Claim(Formula):
    sure: bool = True
    where: str = "true"  # the rows that it is about


class Discovered(NamedTuple):
    claims: list[Claim]
    references: list[dict[str, Any]]
    seconds: float  # of the whole command


@dataclass
class Score:
    listed: int = 0
    found: int = 0  # sure or possible
    sure: int = 0  # claims
    false: int = 0  # of those
    possible: int = 0
    false_possible: int = 0
    notes: list[str] = field(default_factory=list)


def discover(url: str, folder: Path) -> Discovered:
    """It leaves the profile in the folder, if it has found anything."""
    (folder / PROFILE).unlink(missing_ok=True)
    command, began = (*_SCANNER, "discover", "--json", "-o", PROFILE), time.perf_counter()
    output = run(*command, folder=folder, environment={"SCANNER_DATABASE_URL": url})
    seconds = time.perf_counter() - began
    lines = [json.loads(line) for line in output.splitlines()]
    claims = [
        Claim(
            line["table"],
            line["column"],
            line["formula"],
            sure=line["confidence"] == "sure",
            where=line.get("where", "true"),
        )
        for line in lines
        if line["kind"] == "value"
    ]
    return Discovered(claims, [line for line in lines if line["kind"] == "reference"], seconds)


def rows_to_write(url: str, folder: Path) -> list[dict[str, Any]]:
    """What the sure entries of that profile would write, with no fuse to stop them."""
    profile = folder / PROFILE
    if not (profile.exists() and "derived" in tomllib.loads(profile.read_text())):
        return []
    command = (*_SCANNER, "plan", "--profile", PROFILE, "-o", "plan.jsonl")
    run(*command, folder=folder, environment={"SCANNER_DATABASE_URL": url})
    return [json.loads(line) for line in (folder / "plan.jsonl").read_text().splitlines()[1:]]


async def _fault(clean: asyncpg.Connection, claim: Claim, truth: Truth | None) -> str | None:
    other = truth.sql if truth else claim.stored
    try:
        wrong, rows = await claim.differences(clean, other, claim.where)
    except asyncpg.PostgresError as error:
        return f"fails: {error}"
    if truth is None:
        return f"not listed; differs from what is stored in {wrong} of {rows} rows"
    return f"differs from the true formula in {wrong} of {rows} rows" if wrong else None


async def judge(
    claims: Sequence[Claim],
    listed: Sequence[Truth],
    clean: asyncpg.Connection,
    examined: asyncpg.Connection,
) -> Score:
    """`examined` is the database that discovery read: `clean` itself, or a damaged copy."""
    by_column = {(_plain(truth.table), truth.column): truth for truth in listed}
    score, right = Score(len(listed)), set()
    for claim in claims:
        truth = by_column.get((_plain(claim.table), claim.column))
        fault = await _fault(clean, claim, truth)
        _count(score, claim.sure, str(claim), fault)
        if not fault:
            right.add(truth)
    score.found = len(right)
    for truth in (truth for truth in listed if truth not in right):
        # Damage to a formula's inputs adds to the damage to its column.
        wrong, rows = await truth.differences(examined, truth.stored)
        score.notes.append(f"MISSED {truth} ({wrong} of {rows} rows had drifted)")
    return score


async def judge_references(
    lines: Sequence[dict[str, Any]], listed: Sequence[Reference], db: asyncpg.Connection
) -> Score:
    """One is right if it ties the same columns to the same table.

    A foreign key that is NOT VALID is printed too. It is declared, so it counts neither way.
    """
    declared = {tuple(row) for row in await db.fetch(_NOT_VALID)}
    lines = [line for line in lines if (line["table"], line["column"], line["to"]) not in declared]
    real = {(_plain(r.table), _in_any_order(r.column), _plain(r.to)): r for r in listed}
    score, named = Score(len(real)), set()
    for line in lines:
        columns = _in_any_order(line["column"].split(", "))
        named.add(tie := (_plain(line["table"]), columns, _plain(line["to"])))
        fault = None if tie in real else "not listed"
        _count(score, line["confidence"] == "sure", "reference {} ({}) to {}".format(*tie), fault)
    score.found = len(named & real.keys())
    score.notes += [f"MISSED reference {each}" for tie, each in real.items() if tie not in named]
    return score


def _in_any_order(columns: Sequence[str]) -> str:
    return ", ".join(sorted(columns))


def _plain(table: str) -> str:
    """A list may put quotes where PostgreSQL needs none."""
    return table.replace('"', "")


def _count(score: Score, sure: bool, claim: str, fault: str | None) -> None:
    if sure:
        score.sure, score.false = score.sure + 1, score.false + bool(fault)
    else:
        score.possible, score.false_possible = (
            score.possible + 1,
            score.false_possible + bool(fault),
        )
    if fault:
        score.notes.append(f"FALSE, {'sure' if sure else 'possible'}: {claim} ({fault})")
