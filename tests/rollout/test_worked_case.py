"""A backfill under a row trigger, on a four-year user, through the real Supabase CLI."""

import asyncio
import hashlib
import json
import os
import signal
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from scanner.demo.application import FOUR_YEARS, Application
from scanner.install.installing import install_script
from scanner.profile.loading import load_profiles
from tests.rollout.repository import Repository
from tests.support.database import TestDatabase
from tests.support.process import Cli
from tests.support.servers import CopiedServer
from tests.support.waiting import missing, until

HERE = Path(__file__).parent
HISTORY, VOLUME, READERS = sorted((HERE / "case").glob("*.sql"))
PARAMETER = "lift_guild.suppress_session_revision"
SEEN = "select file, value from parameter_seen order by 1"
LEDGER = "select version from supabase_migrations.schema_migrations order by 1"
RESULT = (
    "select (select md5(string_agg(s::text, '' order by part_id, position)) from session_set s),"
    " array(select day from dirty_dates order by 1)"
)
# The real CLI, unless a file asks for the scanner to be killed once the first file is in.
WRAPPER = """#!/bin/sh
echo "$*" >> '{calls}'
case "$*" in *options=*) ;; *)
    if [ -e '{calls}.kill' ] && grep -q -- '--yes.*options=' '{calls}'; then
        rm '{calls}.kill'; kill -KILL $PPID; exit 1
    fi
esac
exec '{program}' "$@"
"""


class Case(AsyncExitStack):
    async def set_up(self, folder, version="pinned", preset=True, tail="", more=None, sessions=20):
        program = HERE / "supabase/node_modules" / version / "dist/supabase.js"
        if not program.exists():
            missing("the Supabase CLI, which `make test` installs if npm is there")
        self.server = self.enter_context(CopiedServer())
        self.db = db = TestDatabase(self.server, "postgres")
        self.callback(db.close)
        await db.reconnect()
        self.app = Application(db.connection)
        await self.app.create()
        (self.user,) = await self.app.generate("veteran", 1, sessions)
        await db.execute(f"""{HISTORY.read_text()}
            create schema supabase_migrations;
            create table supabase_migrations.schema_migrations (version text primary key);
            insert into supabase_migrations.schema_migrations values ('20260101000000');
            analyze
        """)

        for name in ("bin", "tmp"):
            (folder / name).mkdir(parents=True)
        repository = Repository(folder)
        base = repository.commit({f"supabase/migrations/{HISTORY.name}": HISTORY.read_text()})
        volume = VOLUME.read_text() + tail
        files = {VOLUME.name: volume, READERS.name: READERS.read_text(), **(more or {})}
        presets = (
            f'[[presets]]\nname = "{VOLUME.name}"\n'
            f'sha256 = "{hashlib.sha256(volume.encode()).hexdigest()}"\n'
            f'parameters = {{ "{PARAMETER}" = "on" }}\n'
        )
        added = {f"supabase/migrations/{name}": text for name, text in files.items()}
        repository.commit({**added, "presets.toml": presets})

        self.folder, self.calls = folder, folder / "calls"
        (folder / "bin/supabase").write_text(WRAPPER.format(calls=self.calls, program=program))
        (folder / "bin/supabase").chmod(0o755)
        self.env = {
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "HOME": str(folder),
            "TMPDIR": str(folder / "tmp"),
            "PGPASSWORD": self.server.password,
        }
        self.arguments = [
            *("rollout", "--manifest", repository.manifest(base), "--apply"),
            *("--local-port", self.server.port, *(["--presets", "presets.toml"] * preset)),
        ]
        self.cli = await self.enter_async_context(Cli(repository.root))
        return self

    async def roll_out(self, *more, code=0, env=None):
        done = await self.cli(*self.arguments, *more, code=code, env=self.env | (env or {}))
        self.assert_no_secret(done.stdout + done.stderr + self.calls.read_text())
        return done

    async def with_evidence(self, code):
        path = self.folder / "evidence.json"
        await self.roll_out("--evidence", path, "--checks", HERE / "case/checks.toml", code=code)
        self.assert_no_secret(path.read_text())
        return json.loads(path.read_text())

    def assert_no_secret(self, text):
        assert self.server.password not in text
        assert "://" not in text

    async def seen(self):
        return dict(await self.db.fetch(SEEN))


@pytest.fixture
async def case():
    async with Case() as case:
        yield case


async def test_with_and_without_the_preset(case, tmp_path, cli):
    schema = {"20260201000200_scanner.sql": install_script(load_profiles("stats"), [])}
    await case.set_up(tmp_path / "with", more=schema, sessions=FOUR_YEARS)
    async with Case() as plain:
        await plain.set_up(tmp_path / "without", "newest", preset=False, sessions=FOUR_YEARS)
        good, bad = await case.with_evidence(0), await plain.with_evidence(1)
        assert tuple(await case.db.fetchrow(RESULT)) == tuple(await plain.db.fetchrow(RESULT))
        assert await plain.db.column("select distinct revision from session") == [13]

    assert await case.seen() == {"volume": "on", "readers": None}
    later = await case.db.connect()
    assert await later.fetchval("select current_setting($1, true)", PARAMETER) is None
    assert await case.db.column("select distinct revision from session") == [1]
    assert (good["verdict"], good["target_kind"]) == ("passed", "local-postgres")
    assert bad["verdict"] == "failed"
    assert ["session" in failure for failure in bad["failures"]] == [True]
    for name, evidence in (("with", good), ("without", bad)):
        wait = evidence["lock_wait"]
        print(f"{name} the preset: {wait}")
        assert "old-reader" in wait["waiter"]["application_name"]
        assert wait["blocker"]["pid"] != wait["waiter"]["pid"]
        assert wait["relation"].endswith("session_set")
    assert list((case.folder / "tmp").glob("scanner-rollout-*")) == []

    # The scanner's own schema went out as the third file.
    await case.app.ask("inflict", kind="missing_rollup", who=case.user)
    await cli.daemon(database_url=case.db.url, duty_cycle=1)
    await until(lambda: case.db.fetchval("select count(*) from stats_jobs where reason = 'drift'"))


async def test_a_failure_in_the_first_file_leaves_nothing_and_stops_the_rest(case, tmp_path):
    await case.set_up(tmp_path, tail="select 'private words'::integer;")
    done = await case.roll_out(code=1)
    assert "phase 1 failed with exit code 1 (SQLSTATE 22P02)" in done.stderr
    assert f"Still pending: {VOLUME.name}, {READERS.name}" in done.stderr
    assert "private words" not in done.stderr
    assert (await case.db.column(LEDGER), await case.seen()) == (["20260101000000"], {})
    assert await case.db.column("select day from dirty_dates") == []
    assert "volume" not in await case.db.fetchrow("select * from session_set")


async def test_a_kill_and_an_interruption_are_resumed_and_a_rerun_applies_nothing(case, tmp_path):
    await case.set_up(tmp_path, "newest")
    Path(f"{case.calls}.kill").touch()
    await case.roll_out(code=-signal.SIGKILL)
    assert await case.seen() == {"volume": "on"}

    case.calls.write_text("")
    await case.db.execute("select pg_advisory_lock(7)")
    pipe = asyncio.subprocess.PIPE
    process = await case.cli.spawn(case.arguments, {}, case.env, stdout=pipe, stderr=pipe)
    await until(lambda: case.db.fetchval("select count(*) from pg_locks where not granted"))
    process.terminate()
    _, stderr = await process.communicate()
    assert f"was interrupted. Still pending: {READERS.name}" in stderr.decode()
    # If the interrupted transaction were still there, it would take the lock now and commit.
    await case.db.execute("select pg_advisory_unlock(7); select pg_advisory_xact_lock(7)")
    assert await case.seen() == {"volume": "on"}

    done = await case.roll_out(env={"PGOPTIONS": f"-c {PARAMETER}=on"})
    assert "Applied 1 of 2" in done.stdout
    assert await case.seen() == {"volume": "on", "readers": None}
    assert "options=" not in case.calls.read_text()

    case.calls.write_text("")
    assert "Applied 0 of 2" in (await case.roll_out()).stdout
    assert "--yes" not in case.calls.read_text()
