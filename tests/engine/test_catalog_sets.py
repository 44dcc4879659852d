"""A catalog change takes a page's owners as one set, unless one needs an answer of its own."""

import pytest

from scanner.lanes.catalog import CatalogLane
from scanner.store.requests import Outcome
from tests.engine.steps import add_retries
from tests.engine.test_hooks import QUEUE, REPAIRS
from tests.support.forum import RAISE, REPAIR

pytestmark = pytest.mark.installed

CHANGE = "select scanner.catalog_changed('forum')"
RECEIPTS = "select owner_id, reason, job_id, target_version from scanner.requests order by 1"


async def whole_pass(forum, size=50, **changes):
    """Of a new change. Gives its pages."""
    engine = await forum.engine(**changes)
    await forum.db.execute(CHANGE)
    lane, pages = CatalogLane(engine.database, engine.binding, auto=True), []
    while (page := await lane.page(lambda _: size)).examined:
        pages.append(page)
    assert page.error is None
    return pages


@pytest.mark.parametrize("form", REPAIRS)
async def test_a_repair_in_this_form_runs_once_for_each_of_a_set(forum, db, form):
    await forum.add_members([1, 3])
    await db.execute(
        "create function enqueue(integer) returns void language sql"
        " as 'insert into jobs (member_id) values ($1)'"
    )
    (page,) = await whole_pass(forum, repair={"sql": REPAIRS[form]})
    assert (page.together.owners, page.count(Outcome.ENQUEUED)) == (["1", "3"], 2)
    assert await forum.jobs() == [1, 3]
    assert await db.fetch(RECEIPTS) == [("1", "catalog", None, None), ("3", "catalog", None, None)]


async def test_a_set_gets_the_same_requests_and_receipts_as_single_owners(forum, db):
    await forum.add_members([1, 2, 3])
    lock = [
        "insert into due select owner, 'infinity' from request on conflict do nothing",
        "select owner from due join request on owner = member_id for update of due skip locked",
    ]
    # Owner 1 has two receipts, of which the last counts. Owner 2 has none, and 9 is a stranger.
    receipts = (
        "select * from (values ('1', to_jsonb('a'::text), 1), ('3', '7', null), ('9', '1', 1),"
        " ('01', to_jsonb('b'::text), 2)) v (owner, job_id, target_version)"
    )
    repair = {"lock": lock, "sql": [REPAIR["sql"], receipts]}
    jobs = "select member_id, left(request_key, 8), reason, metadata from jobs order by 1"
    (page,) = await whole_pass(forum, repair=repair)
    as_set = await db.fetch(RECEIPTS), await db.fetch(jobs)
    assert page.together and [row["job_id"] for row in as_set[0]] == ["b", None, "7"]

    await db.execute("truncate jobs, scanner.requests")
    await add_retries(forum, [2])
    (page,) = await whole_pass(forum, repair=repair)
    assert not page.together and (await db.fetch(RECEIPTS), await db.fetch(jobs)) == as_set


async def test_owners_of_any_text_travel_whole(forum, db):
    names = ["", " a ", '"', "NULL", "a,b", "b\\", "{é}"]
    await db.execute("create table tags (name text primary key); create table asked (name text)")
    await db.execute("insert into tags select unnest($1::text[])", names)
    repair = {"sql": "insert into asked select owner from request"}
    changes = {"owners": {"table": "tags"}, "sources": None, "rollover": None}
    pages = await whole_pass(forum, 1, repair=repair, **changes)
    assert all(page.together for page in pages)
    assert sorted(await db.column("table asked")) == names
    assert sorted(await db.column("select owner_id from scanner.requests")) == names


@pytest.mark.parametrize("trouble", ["raises", "deferred", "busy", "retried"])
async def test_only_the_page_with_trouble_goes_owner_by_owner(forum, db, trouble):
    await forum.add_members(range(1, 7))
    await forum.engine()
    await db.execute("create table notes (id integer references members initially deferred)")
    if trouble == "busy":
        await forum.hold("select from members where id = 3 for update")
    elif trouble == "retried":
        await add_retries(forum, [3], "catalog")
    else:
        await forum.fault([3], RAISE if trouble == "raises" else "insert into notes values (-1)")
    pages = await whole_pass(forum, 2)
    assert [bool(page.together) for page in pages] == [True, False, True]
    left = [] if trouble == "retried" else [3]
    assert list(await forum.retries()) == left
    assert await forum.jobs() == [owner for owner in range(1, 7) if owner not in left]


async def test_a_pass_that_starts_again_repeats_no_job(forum, db):
    await forum.add_members(range(1, 5))
    engine = await forum.engine()
    await db.execute(CHANGE)
    await engine.rollover(size=2)
    await db.execute("update scanner.catalog set walk = 'another key'")
    page = (await engine.rollover(size=4))["catalog"]
    assert (page["covered_count"], page["enqueued_count"]) == (2, 2)
    assert await forum.jobs() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("condition", "sizes"),
    [("true", [500, 2000, 100]), ("pg_try_advisory_xact_lock(owner)", [500] * 5 + [100])],
    ids=["no locks", "a lock for each owner"],
)
async def test_a_set_is_larger_only_if_the_repair_takes_few_locks(forum, condition, sizes):
    await forum.add_members(range(2600))
    pages = await whole_pass(forum, 5000, repair={"sql": f"{QUEUE} where {condition}"})
    assert [page.examined for page in pages] == sizes
    assert await forum.jobs() == list(range(2600))
