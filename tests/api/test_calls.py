"""What `scanner.audit` and `scanner.sweep` give and raise. Each is called in a running loop."""

import asyncio
import gc
import logging
import threading
import traceback
import uuid
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Endpoint

import scanner
from scanner import Finding, ScannerError, Totals
from scanner.demo.server import free_port
from tests.api.conftest import COUNT, ENTRY, connections, declared
from tests.support.forum import CHECK, SOURCE
from tests.support.waiting import until

NOTHING = Totals(True, 0, 0, 0, 0, 0, 0, 0, 0, 0, ())


def audit(*arguments, **options):
    return list(scanner.audit(*arguments, **options))


async def disconnected(db):
    return not await connections(db)


async def test_findings_of_declared_entries(forum, db):
    await forum.add_members([1, 2], broken=[2])
    await db.execute(
        "create table totals (member_id integer primary key, n bigint);"
        "insert into totals values (7, null); insert into posts (member_id) values (5)"
    )
    rollup = {"table": "totals", "query": "select member_id, count(*) as n from posts group by 1"}
    wrong, missing, extra = audit(db.url, declared(forum.folder, ENTRY, rollup))
    assert wrong == Finding(
        "forum", "members", "2", "wrong", {"id": "2"}, {"post_count": "99"}, {"post_count": "0"}
    )
    assert (missing.kind, missing.key) == ("missing", {"member_id": "5"})
    assert (missing.stored, missing.expected) == ({}, {"n": "1"})
    assert (extra.kind, extra.owner) == ("extra", "7")
    assert (extra.stored, extra.expected) == ({"n": None}, {})
    assert await db.column("select post_count from members order by id") == [0, 99]
    assert await db.fetchval("select to_regnamespace('scanner')") is None


async def test_findings_of_hand_written_sources(forum, db):
    await forum.add_members([1, 2], broken=[2])
    detail = "as owner, jsonb_build_object('by', 0.10000000000000000001, 'kind', 'x') as detail"
    detailed = SOURCE | {"name": "detailed", "check": CHECK.replace("as owner", detail)}
    assert audit(db.url, forum.profile(sources=[SOURCE, detailed])) == [
        Finding("forum", "counts", "2"),
        Finding(
            "forum", "detailed", "2", detail={"by": Decimal("0.10000000000000000001"), "kind": "x"}
        ),
    ]


async def test_source_and_owners_narrow_an_audit(forum, db):
    await forum.add_members(range(1, 20), broken=[1, 2, 12])
    profile = forum.profile(derived=[ENTRY])

    def found(**options):
        return sorted(f"{f.source} {f.owner}" for f in audit(db.url, profile, **options))

    assert found(source="counts") == ["counts 1", "counts 12", "counts 2"]
    assert found(source=iter(["counts", "members"]), owners=[2, 3]) == ["counts 2", "members 2"]
    assert found(source="members", owners="12") == ["members 12"]
    assert found(source="members", owners=12) == ["members 12"]
    assert found(owners=[]) == []


@pytest.mark.parametrize(
    ("kind", "key", "other"),
    [("uuid", uuid.UUID(int=1), uuid.UUID(int=2)), ("bytea", b"\0'a", b"b")],
    ids=["uuid", "bytea"],
)
async def test_owners_are_keys_of_any_type(db, tmp_path, kind, key, other):
    await db.execute(f"create table things (id {kind} primary key, n integer)")
    await db.execute("insert into things values ($1), ($2)", key, other)
    profile = declared(tmp_path, {"table": "things", "columns": {"n": "1"}})
    (finding,) = audit(db.url, profile, owners=[key])
    assert finding.owner == await db.fetchval("select id::text from things where id = $1", key)


@pytest.mark.parametrize("ending", ["close", "drop", "collect"])
async def test_stopping_early_leaves_no_thread_or_connection(forum, db, ending):
    await forum.add_members(range(500), broken=range(500))
    before = set(threading.enumerate())
    # A name, so that the loop starts a thread to look it up.
    findings = scanner.audit(db.url.replace("127.0.0.1", "localhost"), declared(forum.folder))
    assert set(threading.enumerate()) <= before
    assert next(findings).owner == "0"
    assert await connections(db) == ["idle"]
    if ending == "close":
        findings.close()
    elif ending == "drop":
        del findings
    else:
        cycle = [findings]
        cycle.append(cycle)
        del findings, cycle
        gc.collect()
    assert set(threading.enumerate()) <= before
    await until(lambda: disconnected(db), timeout=5)


async def test_an_audit_reads_a_page_only_when_it_is_asked_for(forum, db):
    await forum.add_members(range(500), broken=[0])
    findings = scanner.audit(db.url, declared(forum.folder))
    assert next(findings).owner == "0"
    (worker,) = (thread for thread in threading.enumerate() if thread.name == "scanner")
    await until(lambda: worker._asked._waiters)  # it has done all that it will do unasked
    await forum.damage([499])
    assert [finding.owner for finding in findings] == ["499"]


async def test_an_audit_does_not_see_an_open_transaction_and_scanner_sql_does(forum, db, cli):
    await forum.add_members([1])
    profile = declared(forum.folder)
    select = (await cli("sql", database_url=db.url, profile=profile)).stdout
    async with db.transaction():
        await forum.damage([1])
        assert audit(db.url, profile) == []
        assert [row["owner"] for row in await db.fetch(select)] == ["1"]


def failure(call, url, profile, password, **options):
    """The error's text, once all that a log or a test report could show has been searched."""
    before = set(threading.enumerate())
    with pytest.raises(ScannerError) as caught:
        call(url, profile, **options)
    error = caught.value
    assert (error.__cause__, error.__context__) == (None, None)
    assert password not in repr(error) + "".join(traceback.format_exception(error))
    shown = caught.traceback.filter(caught)  # pytest prints the arguments of these frames
    ours = [entry for entry in shown if entry.path.parent.name == "scanner"]
    assert password not in repr([entry.frame.getargs() for entry in ours])
    assert set(threading.enumerate()) <= before
    return str(error)


@pytest.mark.parametrize("call", [audit, scanner.sweep])
async def test_what_cannot_run_is_a_scanner_error_with_no_password(forum, db, call):
    url, password, profile = db.url, db.server.password, declared(forum.folder)
    (malformed := forum.folder / "malformed.toml").write_text("name = ")
    closed = url.replace(f":{db.server.port}/", f":{free_port()}/")
    for its_url, its_profile, words in [
        ("", profile, "not empty"),
        (None, profile, "must be a string"),
        (url.replace("postgresql", "mysql"), profile, "is neither"),
        (url.replace("@", "@:port"), profile, "cannot be read"),
        (f"{url}?target_session_attrs=nonsense", profile, "is wrong"),
        (closed, profile, "cannot reach"),
        (url.replace(password, password + "x"), profile, "password authentication failed"),
        (url + "x", profile, "does not exist"),
        (url, "", "not empty"),
        (url, None, "string or a path"),
        (url, "absent.toml", "found no profile"),
        (url, malformed, "not valid TOML"),
        (str(profile), url, "found no profile"),
        (url, Path(url), "found no profile"),
        (url, f"host=127.0.0.1 password={password}", "found no profile"),
    ]:
        assert words in failure(call, its_url, its_profile, password)


async def test_what_does_not_fit_the_database_is_a_scanner_error(forum, db, monkeypatch):
    def fails(call, *entries, **options):
        profile = declared(forum.folder, *entries)
        return failure(call, db.url, profile, db.server.password, **options)

    await forum.add_members([1])
    assert "no source is named 'member'" in fails(audit, source="member")
    assert "cannot be an owner" in fails(audit, owners=["seven"])
    assert "absent" in fails(audit, ENTRY | {"table": "absent"})
    assert "absent" in fails(audit, ENTRY | {"columns": {"post_count": "absent"}})
    assert "scanner install" in fails(scanner.sweep)
    monkeypatch.setenv("SCANNER_PAGE_SIZE", db.url)
    assert "SCANNER_PAGE_SIZE" in fails(audit)


async def test_a_missing_privilege_is_a_scanner_error(forum, db):
    await forum.add_members([1])
    await forum.engine()
    role, password = f"{db.name}_reader", db.server.password
    await db.execute(f"create role {role} login password '{password}'")
    try:
        url, profile = db.url.replace("//postgres:", f"//{role}:"), forum.profile()
        assert "permission denied" in failure(audit, url, profile, password)
        assert "--grant" in failure(scanner.sweep, url, profile, password)
    finally:
        await db.execute(f"drop role {role}")


async def test_a_row_that_cannot_be_checked_raises_after_the_last_finding(forum, db):
    await forum.add_members([1, 2, 3], broken=[1, 3])
    formula = f"({COUNT}) + 0 / (id - 2)"
    profile, seen = declared(forum.folder, ENTRY | {"columns": {"post_count": formula}}), []
    with pytest.raises(ScannerError, match=r"forum/members: the check fails on 1 row$"):
        for finding in scanner.audit(db.url, profile):
            seen.append(finding.owner)
    assert seen == ["1", "3"]
    await forum.engines.open(db, profile)
    assert scanner.sweep(db.url, profile) == replace(
        NOTHING, ok=False, examined=2, written=2, skipped=1
    )


async def test_totals_add_up_over_a_folder_of_profiles(forum, db, caplog):
    await forum.add_members(range(10), broken=[1, 2, 3])
    await forum.engine(name="asks")
    await forum.engines.open(db, declared(forum.folder, name="writes"))
    await db.execute("insert into jobs (member_id) values (1)")
    with caplog.at_level(logging.INFO, "scanner"):
        totals = scanner.sweep(db.url, forum.folder)
    assert totals == replace(NOTHING, examined=20, written=3, requested=2, covered=1)
    assert await forum.jobs() == [1, 2, 3]
    assert audit(db.url, forum.folder) == []
    assert any(r.name == "scanner" and "owners=['2', '3']" in r.message for r in caplog.records)


async def test_totals_show_what_is_left_undone(forum, db, cli):
    await forum.add_members(range(10), broken=[1, 2])
    await forum.fault([1])
    await forum.engine(derived=[ENTRY | {"action": "report"}])
    profile = forum.folder / "forum.toml"
    assert scanner.sweep(db.url, profile) == replace(
        NOTHING, ok=False, examined=20, requested=1, retries=1, reported=2
    )
    await cli("pause", database_url=db.url, profile=profile)
    paused = scanner.sweep(db.url, profile)
    assert not paused.ok
    assert paused.problems[0].startswith("forum: counts is paused")


async def test_totals_count_the_jobs_that_were_relayed(forum, db, monkeypatch):
    async def receive(request):
        return web.Response(status=500 if (await request.json())["owner"] == "2" else 204)

    await forum.add_members(range(10), broken=[1, 2, 3])
    monkeypatch.setenv("REPAIR_SECRET", "whsec_" + "A" * 32)
    app = web.Application()
    app.router.add_post("/", receive)
    async with Endpoint(app, host="127.0.0.1") as endpoint:
        url = str(endpoint.make_url("/"))
        await forum.engine(repair={"queue": "webhook", "url": url, "secret_env": "REPAIR_SECRET"})
        totals = await asyncio.to_thread(scanner.sweep, db.url, forum.folder / "forum.toml")
    assert (totals.ok, totals.requested, totals.relayed, totals.unrelayed) == (False, 3, 2, 1)
    assert totals.problems == ("forum: the webhook answered 500",)
