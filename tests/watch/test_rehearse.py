"""`scanner rehearse` runs the real repair, says what it did, and keeps nothing."""

import pytest

from tests.declared.shop import COUNT, LIKES
from tests.support.forum import SOURCE
from tests.watch.test_verifying import RECOUNT

BROKEN = "select id from members where post_count <> 0 order by id"


@pytest.fixture
async def rehearse(forum, db, cli):
    await forum.add_members(range(1, 40), broken=[3, 5, 8])

    async def rehearse(*arguments, code=0, **changes):
        cli.use(database_url=db.url, profile=forum.profile(**changes))
        done = await cli("rehearse", *arguments, code=code)
        assert (await db.column(BROKEN), await forum.jobs()) == ([3, 5, 8], [])
        return done.stdout

    return rehearse


async def test_a_sound_repair_passes_with_no_install(rehearse):
    said = await rehearse("--limit", "2", repair={"sql": RECOUNT})
    assert "2 owners tried, 2 repaired, 0 still broken" in said
    assert "2 rows updated in public.members" in said


async def test_an_update_that_forgot_its_join_is_caught(rehearse):
    said = await rehearse(repair={"sql": "update members set post_count = 0"}, code=1)
    assert "empty `request`" in said and "39 rows updated in public.members" in said


async def test_an_owner_that_stays_broken_is_named(rehearse):
    said = await rehearse(repair={"sql": RECOUNT + " and m.id <> 5"}, code=1)
    assert "5: still broken" in said and "3: repaired" in said


async def test_a_check_that_returns_the_wrong_id_is_caught(rehearse):
    wrong = SOURCE | {"check": SOURCE["check"].replace("p.id as owner", "p.id + 1 as owner")}
    said = await rehearse(sources=[wrong], repair={"sql": RECOUNT}, code=1)
    assert "0 repaired, 3 still broken" in said


async def test_a_queue_shows_its_jobs_and_an_error_fails(rehearse, forum):
    said = await rehearse()
    assert "3 would have a job" in said and "3 rows inserted in public.jobs" in said
    assert '3: job 1 with {"source": "counts"}' in said
    await forum.fault([5])
    assert "5: failed: no repair today" in await rehearse(code=1)


async def test_an_entry_that_requests_is_rehearsed_and_one_that_writes_is_not(shop, db):
    await db.execute(LIKES + "insert into posts values (1, 5), (2, 0)")
    shop.declare(COUNT)
    assert "`scanner audit`" in (await shop("rehearse", code=2)).stderr
    repair = {"sql": "update posts set likes_count = 0 from request where id = owner"}
    shop.declare(COUNT | {"action": "request"}, repair=repair)
    assert "1 owner tried, 1 repaired" in (await shop("rehearse")).stdout
    assert await db.column("select likes_count from posts order by id") == [5, 0]


async def test_the_last_line_names_the_sequences_that_moved(rehearse, db):
    await db.execute("create sequence tickets; create sequence unused")
    assert (await rehearse(repair={"sql": RECOUNT})).endswith("\nEverything was rolled back.\n")
    drawing = "select nextval('tickets') / 0 from request"
    said = await rehearse(repair={"sql": drawing}, code=1)
    assert await db.fetchval("select is_called from tickets")
    assert said.endswith("roll back sequences, and these have moved: public.tickets.\n")
