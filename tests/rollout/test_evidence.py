"""The evidence file, with a plain connection standing in for the CLI's push."""

import asyncio
import json
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from scanner.errors import ScannerError
from scanner.rollout.checks import load_checks
from scanner.rollout.evidence import Evidence
from scanner.rollout.results import matches
from scanner.rollout.values import Target
from tests.support.waiting import until

PROBE = '[[probes]]\nname = "save"\nsql = "update sets set reps = reps + 1 where id = 1"\n'
PRESERVE = "[[preserve]]\ntable = 'sets'\ncolumns = ['ID', 'reps', '\"Day\"']\n"
LEDGER = """
    create schema if not exists supabase_migrations;
    create table if not exists supabase_migrations.schema_migrations (version text primary key)
"""


class Rollout:
    def __init__(self, db, folder):
        self.db, self.folder, self.path = db, folder, folder / "evidence.json"
        self.target = Target(
            kind="local-postgres",
            host="127.0.0.1",
            port=db.server.port,
            user="postgres",
            password=db.server.password,
            sslmode="disable",
            database=db.name,
        )

    def evidence(self, checks="", **target):
        (self.folder / "checks.toml").write_text(checks)
        checks = load_checks(self.folder / "checks.toml")
        return Evidence(self.path, replace(self.target, **target), "a" * 40, checks)

    async def apply(self, version, sql):
        await self.db.execute(LEDGER)
        await self.db.execute(
            f"{sql}; insert into supabase_migrations.schema_migrations values ('{version}')"
        )

    async def run(self, checks, sql="select", **target):
        async with self.evidence(checks, **target) as evidence:
            with evidence.phase("push", ["1_a.sql"]):
                await self.apply(1, sql)
        assert self.read()["failures"] == evidence.failures
        return self.read()

    def read(self):
        text = self.path.read_text()
        assert self.target.password not in text
        assert self.target.host not in text
        document = json.loads(text)
        assert document["verdict"] == ("failed" if document["failures"] else "passed")
        return document


@pytest.fixture
async def rollout(db, tmp_path):
    await db.execute("""
        create table sets (id int primary key, reps int, "Day" date default '2025-01-01');
        insert into sets values (1, 5), (2, 8), (3, null)
    """)
    return Rollout(db, tmp_path)


async def test_a_harmless_rollout_passes_and_the_checks_leave_no_trace(rollout, monkeypatch):
    monkeypatch.setenv("PGTARGETSESSIONATTRS", "standby")
    monkeypatch.setenv("PGSSLCERT", str(rollout.folder / "absent"))
    after = """
        [[after]]
        name = "backfill"
        sql = "select sum(total) from sets"
        expect = 26
        [[after]]
        name = "a save"
        sql = ["update sets set reps = 9", 'select reps, true, "Day", 1.50 from sets limit 1']
        expect = [[9, true, "2025-01-01", 1.5]]
    """
    async with rollout.evidence(PROBE + PRESERVE + after, sslmode="prefer") as evidence:
        assert rollout.read()["failures"] == ["The rollout did not finish."]
        with evidence.phase("push", ["1_a.sql", "2_b.sql"]):
            await rollout.apply(1, "alter table sets add total int")
            await rollout.apply(2, "update sets set total = reps * 2 where id < 3")
        evidence.note(cli="2.0", commit="other")
    found = rollout.read()
    assert found["failures"] == evidence.failures == []
    assert [found[k] for k in ("target_kind", "commit", "cli")] == [
        "local-postgres",
        "a" * 40,
        "2.0",
    ]
    assert list(found["files"]) == ["1_a.sql", "2_b.sql"]
    assert found["probes"]["save"]["runs"] >= 2
    assert found["preserved"]["sets"]["after"]["rows"] == 3
    assert found["environment"]["last_analyze"] == {"public.sets": None}
    assert await rollout.db.column("select reps from sets order by id") == [5, 8, None]


async def test_a_slow_file_fails(rollout):
    found = await rollout.run("budgets.file_seconds = 0.05", "select pg_sleep(0.1)")
    assert found["files"]["1_a.sql"] >= 0.1
    (failure,) = found["failures"]
    assert "1_a.sql took" in failure


@pytest.mark.parametrize("lock", ["lock sets", "update sets set reps = reps"])
async def test_a_lock_wait_fails_by_both_measures_and_names_who_waited(rollout, lock):
    db = rollout.db
    async with (
        rollout.evidence("budgets.lock_wait_ms = 20\n" + PROBE) as evidence,
        db.transaction(),
    ):
        await db.execute(f"{lock}; select 'private'")
        await until(lambda: evidence._locks.report()["ms"] > 200)
    found = rollout.read()
    wait = found["lock_wait"]
    assert min(wait["ms"], wait["activity_ms"]) > 200
    assert wait["relation"] == "sets"
    assert wait["waiter"]["application_name"] == "scanner probe save"
    assert wait["blocker"]["pid"] == db.get_server_pid()
    assert "private" not in rollout.path.read_text()
    by_locks, by_activity = found["failures"]
    assert "by pg_locks" in by_locks
    assert "by pg_stat_activity" in by_activity


@pytest.mark.parametrize(
    ("checks", "sql", "failure"),
    [
        (PROBE, "alter table sets rename reps to r", "The probe save failed"),
        ("[[probes]]\nname = 'p'\nsql = 'select 1 / 0'", "select", "The probe p never ran"),
        (PRESERVE, "update sets set reps = 13 - reps", "data of sets changed"),
        (PRESERVE, "alter table sets drop reps", "second digest of sets failed"),
        ("[[after]]\nname = 'n'\nsql = 'select 2'\nexpect = 1", "select", "n did not give"),
        ("[[after]]\nname = 'n'\nsql = 'table absent'\nexpect = []", "select", "n failed"),
        (
            "",
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
            "where application_name = 'scanner lock watcher' and datname = current_database()",
            "The lock watcher stopped early",
        ),
    ],
)
async def test_a_broken_check_fails(rollout, checks, sql, failure):
    found = await rollout.run(checks, sql)
    assert failure in found["failures"][-1]


async def test_a_watcher_that_cannot_see_other_backends_fails(rollout):
    role = rollout.db.name
    await rollout.db.execute(f"create role {role} login password '{rollout.target.password}'")
    try:
        async with rollout.evidence(user=role):
            pass
    finally:
        await rollout.db.execute(f"drop role {role}")
    (failure,) = rollout.read()["failures"]
    assert "cannot see other backends" in failure


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (ScannerError("push exited 1"), "push exited 1"),
        (asyncio.CancelledError(), "it was interrupted"),
        (RuntimeError("private"), "RuntimeError"),
    ],
)
async def test_an_exception_fails_the_verdict_and_propagates(rollout, error, reason):
    with pytest.raises(type(error)):
        async with rollout.evidence(PRESERVE) as evidence:
            with evidence.phase("push", ["1_a.sql"]):
                raise error
    found = rollout.read()
    assert found["failures"] == [
        f"The rollout stopped: {reason}.",
        "1_a.sql was not seen in the ledger.",
    ]
    assert found["preserved"]["sets"]["equal"]


async def test_a_refused_start_leaves_the_folder_as_it_was(rollout):
    with pytest.raises(ScannerError, match=r"^cannot connect .* \(InvalidPasswordError\)$"):
        await rollout.run("", password="wrong")
    with pytest.raises(ScannerError, match="cannot take the digest of absent"):
        await rollout.run("[[preserve]]\ntable = 'absent'\ncolumns = 'id'")
    assert not rollout.path.exists()
    rollout.path.write_text("earlier")
    with pytest.raises(ScannerError, match="never overwritten"):
        await rollout.run("", password="wrong")
    assert rollout.path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("actual", "same", "other"),
    [
        (1, 1.0, True),
        (True, True, 1),
        (Decimal("0.10"), 0.1, "many"),
        (0.10000000149011612, 0.1, 0.1001),
        (date(2025, 1, 1), "2025-01-01", "2025-01-02"),
        (datetime(2025, 1, 1, tzinfo=UTC), "2025-01-01T01:00:00+01:00", "2025-01-01T01:00:00Z"),
        ('{"a": 1}', {"a": 1}, {"a": 2}),
        ([[1], [2]], [[1], [2]], [[1]]),
    ],
)
def test_values_compare_as_people_write_them(actual, same, other):
    assert matches(actual, same)
    assert not matches(actual, other)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read"),
        ("[[", "not valid TOML"),
        ("probe = 1", "probe: Extra"),
        ("budgets.file_seconds = 61", "only be tightened"),
        ("budgets.lock_wait_ms = 5001", "only be tightened"),
        ("budgets.lock_wait_ms = nan", "lock_wait_ms"),
        (PROBE + PROBE, "save is listed twice"),
        ("[[probes]]\nname = 'p'\nsql = ''", r"probes\[1\].sql"),
        ("[[probes]]\nname = 'p'\nsql = 'select 1; commit'", r"probes\[1\].sql"),
        ("[[probes]]\nname = 'p'\nsql = ['select 1', '/**/ COMMIT']", "rolled back"),
        ("[[preserve]]\ntable = 'a b'\ncolumns = ['c']", "not a table name"),
        ("[[preserve]]\ntable = 'a'\ncolumns = []", "at least 1"),
        ("[[after]]\nname = 'n'\nsql = 'select 1'\nexpect = [1]", "list of rows"),
    ],
)
def test_a_bad_checks_file_is_refused(tmp_path, text, message):
    path = tmp_path / "checks.toml"
    if text is not None:
        path.write_text(text)
    with pytest.raises(ScannerError, match=message):
        load_checks(path)
