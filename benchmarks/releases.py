"""This commit against an earlier one on the main jobs, so that a regression shows itself."""

import compileall
import json
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import asyncpg

from benchmarks.bench import Bench
from benchmarks.forum import COLUMN_FORM, QUERY_FORM
from benchmarks.forum import SQL as FORUM
from benchmarks.results import Figure, at_most, less, rounds
from benchmarks.rig import ROOT, Rig
from benchmarks.tenants import SQL as TENANTS
from scanner.db.sql import Sql, queries

SQL = queries("releases", Path(__file__).parent)
_BEFORE_VERIFICATION = "a6d4643"
_SLOWEST = 1.2
_POSTS, _TENANT_ROWS = 3, 1000
_DECLARED = '[[derived]]\ntable = "members"\n'


@dataclass(frozen=True)
class Job:
    title: str
    setup: Sequence[Sql]
    profile: str
    undone: Sql  # counts what the command should have done, and has not
    command: Sequence[str] = ("sweep",)
    also_against: Sequence[str] = ()


def _forum(rows: int) -> Sql:
    return FORUM["schema"].format(rows=str(rows), posts=str(_POSTS))


def _hand_written(**repair: Sql) -> str:
    hooks = "".join(f"repair.{name} = {json.dumps(str(sql))}\n" for name, sql in repair.items())
    source = f'name = "counts"\ntable = "members"\ncheck = {json.dumps(str(SQL["check"]))}\n'
    return f'owners.table = "members"\n{hooks}[[sources]]\n{source}'


def jobs(parts: int) -> dict[str, Job]:
    swept, filled, mended, owners = parts // 2, parts // 20, parts * 3 // 100, parts // 20
    schemas = [f"tenant_{n:04}" for n in range(parts // 5 // _TENANT_ROWS)]
    unswept, wrong = SQL["unswept"].format(rows=str(swept)), SQL["wrong"].format(posts=str(_POSTS))
    in_place = _hand_written(lock=SQL["lock"], sql=SQL["recount"])
    in_tenants = [TENANTS["wrong"].format(schema=s, posts=str(_POSTS)) for s in schemas]
    return {
        "declared": Job(
            f"A clean sweep of {swept:,} declared counts",
            [_forum(swept)],
            _DECLARED + QUERY_FORM,
            unswept,
        ),
        "hand-written": Job(
            f"A clean sweep of {swept:,} counts by a hand-written check",
            [_forum(swept)],
            in_place,
            unswept,
        ),
        "fill": Job(
            f"Filling a column in {filled:,} rows",
            [_forum(filled), SQL["new_column"]],
            _DECLARED + COLUMN_FORM.replace("post_count", "fresh") + 'max_findings = "off"\n',
            SQL["unfilled"],
        ),
        "in place": Job(
            f"A hand-written repair in place of {mended:,} owners",
            [_forum(mended), SQL["break_every_count"]],
            in_place,
            wrong,
            also_against=[_BEFORE_VERIFICATION],
        ),
        "catalog": Job(
            f"A catalog change for {owners:,} owners",
            [_forum(owners), SQL["jobs"]],
            _hand_written(sql=SQL["enqueue"]),
            SQL["without_one_job"],
            command=("request", "--all"),
        ),
        "tenants": Job(
            f"A sweep of {len(schemas):,} tenants of {_TENANT_ROWS:,} rows",
            [TENANTS["create"].format(schema=s, tables=_forum(_TENANT_ROWS)) for s in schemas]
            + [TENANTS["damage"].format(schema=s) for s in schemas],
            f'schemas = "tenant_*"\n{_DECLARED}{COLUMN_FORM}',
            Sql.concat("select (", Sql.join(") + (", in_tenants), ")"),
        ),
    }


def exported(ref: str, folder: Path) -> Path:
    """The scanner as it was at this commit. It runs on the libraries that are installed now."""
    git = ["git", "-C", str(ROOT), "archive", "--end-of-options", ref, "scanner", "sql"]
    archive = subprocess.run(git, capture_output=True)
    if archive.returncode:
        raise RuntimeError(f"cannot export {ref}: {archive.stderr.decode().strip()}")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", str(folder)], input=archive.stdout, check=True)
    return folder


class Race:
    """One job. Every run gets a fresh copy of the tables, and so knows nothing of any release's."""

    def __init__(self, bench: Bench, job: Job) -> None:
        self._server, self._job = bench.server, job
        self._seed = Rig(bench.server, bench.parts, "seed")
        self._profile = bench.server.folder / f"{self._seed.name}.toml"

    async def create(self) -> None:
        self._profile.write_text(f'name = "forum"\n{self._job.profile}')
        await self._seed.connect()
        for statement in (*self._job.setup, "vacuum full", "vacuum analyze"):
            await self._seed.do(statement)
        await self._seed.db.close()

    async def run(self, code: Path) -> float:
        rig = await self._installed(code)
        seconds = rig.scanner(*self._job.command, profile=self._profile).seconds
        db = await asyncpg.connect(rig.url)
        undone = await db.fetchval(str(self._job.undone))
        await db.close()
        assert undone == 0, (code, undone)
        await self._administer(SQL["drop"].format(name=rig.name))
        return seconds

    async def start_up(self, code: Path) -> float:
        """A sweep of a paused profile starts, connects, reads its cursor and exits."""
        rig = await self._installed(code)
        rig.scanner("pause", profile=self._profile)
        return median(rig.scanner("sweep", profile=self._profile, code=1).seconds for _ in range(3))

    async def _installed(self, code: Path) -> Rig:
        rig = Rig(self._server, self._seed.parts, "race", code)
        await self._administer(SQL["copy"].format(name=rig.name, template=self._seed.name))
        rig.scanner("install", profile=self._profile)
        return rig

    async def _administer(self, statement: Sql) -> None:
        admin = await asyncpg.connect(self._server.url())
        await admin.execute(str(statement))
        await admin.close()


async def releases(bench: Bench) -> AsyncIterator[Figure]:
    all_jobs = jobs(bench.parts)
    refs = dict.fromkeys([bench.release, *(r for j in all_jobs.values() for r in j.also_against)])
    codes = {ref: exported(ref, bench.server.folder / f"release-{n}") for n, ref in enumerate(refs)}
    codes[""] = ROOT
    start_up = await _start_ups(bench, all_jobs["in place"], codes)
    for job in all_jobs.values():
        race, rivals = Race(bench, job), list(dict.fromkeys([bench.release, *job.also_against]))
        await race.create()
        took = await rounds(bench.runs, {r: partial(race.run, codes[r]) for r in ("", *rivals)})
        ours = less(took[""], start_up[""])
        for ref in rivals:
            theirs = less(took[ref], start_up[ref])
            yield at_most(f"{job.title}, against {ref}", ours, theirs, _SLOWEST)


async def _start_ups(bench: Bench, job: Job, codes: Mapping[str, Path]) -> dict[str, float]:
    race = Race(bench, job)
    await race.create()
    for code in codes.values():
        compileall.compile_dir(code / "scanner", quiet=1)
    return {ref: await race.start_up(code) for ref, code in codes.items()}
