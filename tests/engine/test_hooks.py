"""Every form that a hook may take, run on PostgreSQL."""

import pytest

from tests.support.forum import SOURCE

pytestmark = pytest.mark.installed

BROKEN = "select id as owner from page where post_count > 0"
QUEUE = "insert into jobs (member_id) select owner from request"
CHECKS = {
    "leading comments": f"-- with ; (\n/* it's /* nested */ ; */ {BROKEN}",
    "trailing comment": f"{BROKEN} -- that's all",
    "trailing semicolon": f"{BROKEN}; -- done\n;\n",
    "own with": f"/* first */ WITH a AS ({BROKEN}), b (owner) AS MATERIALIZED (table a) table b",
    "recursive": "with recursive n (i) as (select 1 union all select i + 1 from n where i < 9)"
    f" search depth first by i set rank cycle i set seen using path {BROKEN}"
    " and id in (select i from n)",
    "named like the table": f"with members as ({BROKEN}) select owner from members",
    "recursive, named like the table": f"with recursive members as ({BROKEN}) table members",
    "data-modifying": f"with gone as (delete from faults returning 1) {BROKEN}",
    "parenthesised": f"({BROKEN}) union all ({BROKEN}) union all (select null)",
    "lookalike markers": f"{BROKEN} and ':now {{table}} $1;' <> $x$ ') $x$ || E'\\';'"
    " and (array[1, 2])[1:post_count] <> '{}'",
}
REPAIRS = {
    "no receipts": f"-- Queue them.\n{QUEUE}; -- done",
    "data-modifying with": f"with made as ({QUEUE} returning member_id) select count(*) from made",
    "unreferenced with": f"with made as ({QUEUE}) select",
    "with before insert": f"with recursive a as (select 1) {QUEUE}, a",
    "void function": "select enqueue(owner) from request",
    "function beside an owner": "select owner, enqueue(owner) from request",
    "function early in a list": ["select enqueue(owner) from request", "select 1"],
}


@pytest.fixture(autouse=True)
async def _members(forum):
    await forum.add_members([1, 2, 3], broken=[1, 3])


@pytest.mark.parametrize("form", CHECKS)
async def test_a_check_in_this_form_finds_the_drift(forum, form):
    engine = await forum.engine(sources=[SOURCE | {"check": CHECKS[form]}])
    result = await engine.scan()
    assert (result.get("error"), result["examined_count"]) == (None, 3)
    assert await forum.jobs() == [1, 3]


@pytest.mark.parametrize("form", REPAIRS)
async def test_a_repair_in_this_form_runs_once_for_each_owner(forum, db, form):
    await db.execute(
        "create function enqueue(integer) returns void language sql"
        " as 'insert into jobs (member_id) values ($1)'"
    )
    result = await (await forum.engine(repair={"sql": REPAIRS[form]})).scan()
    assert result["ok"], await forum.retries()
    assert await forum.jobs() == [1, 3]
    receipts = await db.fetch("select owner_id, job_id from scanner.requests order by 1")
    assert receipts == [("1", None), ("3", None)]


async def test_lists_and_files_run_in_order_and_the_last_gives_receipts(forum, db):
    (forum.folder / "queue.sql").write_bytes(f"\ufeff-- Queue them.\r\n{QUEUE};\r\n".encode())
    lock = [
        "insert into due select owner, 'infinity' from request on conflict do nothing",
        "select owner from due join request on owner = member_id for update of due skip locked",
    ]
    receipts = (
        "select member_id::bigint as owner, 'job-' || member_id as job_id,"
        " member_id * 10 as target_version from jobs"
    )
    engine = await forum.engine(repair={"lock": lock, "sql": [{"file": "queue.sql"}, receipts]})
    assert (await engine.scan())["ok"]
    stored = await db.fetch(
        "select owner_id, job_id, target_version from scanner.requests order by 1"
    )
    assert stored == [("1", "job-1", 10), ("3", "job-3", 30)]


async def test_lock_and_pending_take_the_same_forms(forum):
    repair = {
        "lock": "with a as (table request) select owner from a where owner <> 1; -- 1 is busy",
        "pending": "/* covered */ with recursive a as (select 3 as owner) table a -- end",
        "sql": QUEUE,
    }
    result = await (await forum.engine(repair=repair)).scan()
    assert (result["busy_count"], result["covered_count"], await forum.jobs()) == (1, 1, [])
