"""This commit against an earlier one on the main jobs, so that a regression shows itself."""

import compileall
import json
import subprocess
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import asyncpg

from benchmarks.bench import Bench
from benchmarks.forum import COLUMN_FORM, QUERY_FORM
from benchmarks.forum import SQL as FORUM
from benchmarks.results import Figure, at_most, rounds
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
    against: str | None = None  # a git ref, if not the last release
    whole: bool = False  # the whole command is timed, and not only from its first page to its last


def _forum(rows: int) -> Sql:
    return FORUM["schema"].format(rows=str(rows), posts=str(_POSTS))


def _hand_written(**repair: Sql) -> str:
    hooks = "".join(f"repair.{name} = {json.dumps(str(sql))}\n" for name, sql in repair.items())
    source = f'name = "counts"\ntable = "members"\ncheck = {json.dumps(str(SQL["check"]))}\n'
    return f'owners.table = "members"\n{hooks}[[sources]]\n{source}'


def jobs(parts: int) -> dict[str, Job]:
    swept, filled, owners = parts // 2, parts // 20, parts // 20
    schemas = [f"tenant_{n:04}" for n in range(parts // 5 // _TENANT_ROWS)]
    unswept, wrong = SQL["unswept"].format(rows=str(swept)), SQL["wrong"].format(posts=str(_POSTS))
    in_place = _hand_written(lock=SQL["lock"], sql=SQL["recount"])
    in_tenants = [TENANTS["wrong"].format(schema=s, posts=str(_POSTS)) for s in schemas]

    def repairing(count: int, against: str | None = None) -> Job:
        title = f"A hand-written repair in place of {count:,} owners"
        setup = [_forum(count), SQL["break_every_count"], Sql.of("vacuum full members")]
        return Job(title, setup, in_place, wrong, against=against)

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
        # At 30,000, 1a7fc9f takes minutes: it reads the whole journal for each owner's verdict.
        "few in place": repairing(parts * 6 // 1000),
        "in place": repairing(parts * 3 // 100, _BEFORE_VERIFICATION),
        "catalog": Job(
            f"A catalog change for {owners:,} owners",
            [_forum(owners), SQL["jobs"]],
            _hand_written(sql=SQL["enqueue"]),
            SQL["without_one_job"],
            command=("request", "--all"),
        ),
        "tenants": Job(
            f"A sweep of {len(schemas):,} tenants of {_TENANT_ROWS:,} rows, start-up included",
            [TENANTS["create"].format(schema=s, tables=_forum(_TENANT_ROWS)) for s in schemas]
            + [TENANTS["damage"].format(schema=s) for s in schemas],
            f'schemas = "tenant_*"\n{_DECLARED}{COLUMN_FORM}',
            Sql.concat("select (", Sql.join(") + (", in_tenants), ")"),
            whole=True,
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
        for statement in (*self._job.setup, Sql.of("vacuum analyze")):
            await self._seed.do(statement)
        await self._seed.db.close()

    async def run(self, code: Path) -> float:
        rig = Rig(self._server, self._seed.parts, "race", code)
        await self._administer(SQL["copy"].format(name=rig.name, template=self._seed.name))
        rig.scanner("install", profile=self._profile)
        await self._administer("checkpoint")  # so that writing the copy out burdens neither side
        process = rig.scanner(*self._job.command, profile=self._profile)
        db = await asyncpg.connect(rig.url)
        undone = await db.fetchval(str(self._job.undone))
        await db.close()
        assert undone == 0, (code, undone)
        await self._administer(SQL["drop"].format(name=rig.name))
        if self._job.whole:
            return process.seconds
        first_page: float = process.events("page")[0]["seconds"]
        return first_page + process.moment("page", -1) - process.moment("page", 0)

    async def _administer(self, statement: Sql | str) -> None:
        admin = await asyncpg.connect(self._server.url())
        await admin.execute(str(statement))
        await admin.close()


async def releases(bench: Bench) -> AsyncIterator[Figure]:
    refs = dict.fromkeys([bench.release, _BEFORE_VERIFICATION])
    codes = {ref: exported(ref, bench.server.folder / f"release-{n}") for n, ref in enumerate(refs)}
    for code in (ROOT, *codes.values()):
        compileall.compile_dir(code / "scanner", quiet=1)
    for job in jobs(bench.parts).values():
        race, ref = Race(bench, job), job.against or bench.release
        await race.create()
        sides = {"ours": partial(race.run, ROOT), "theirs": partial(race.run, codes[ref])}
        took = await rounds(bench.runs, sides)
        yield at_most(f"{job.title}, against {ref}", took["ours"], took["theirs"], _SLOWEST)
