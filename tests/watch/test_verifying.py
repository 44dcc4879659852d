"""After a repair its owner is checked again, and ends healed or unhealed."""

from datetime import timedelta

import pytest

from tests.declared.shop import COUNT, LIKES
from tests.engine.steps import NOW
from tests.support.forum import IN_PLACE, RECOUNT, SOURCE
from tests.support.lanes import recheck_page, retry_page

pytestmark = pytest.mark.installed

OUTCOMES = "select owner_id::integer, outcome from scanner.journal order by id"


async def outcomes(db):
    return list(map(tuple, await db.fetch(OUTCOMES)))


async def look(engine, seconds):
    now = NOW + timedelta(seconds=seconds)
    return await recheck_page(engine.database, engine.binding, 50, now)


async def test_a_repair_in_place_is_judged_at_once_and_one_that_fails_at_its_deadline(forum, db):
    await forum.add_members(range(1, 6), broken=[2, 3])
    engine = await forum.engine(repair=IN_PLACE | {"sql": RECOUNT + " and m.id <> 3"})
    await engine.scan(now=NOW)
    assert await outcomes(db) == [(2, "healed"), (3, None)]
    looks = [second for second in range(1, 70) if (await look(engine, second)).examined]
    assert looks == [1, 2, 4, 8, 16, 32, 62]
    assert not (await look(engine, 599)).handled.unhealed
    assert (await look(engine, 600)).handled.unhealed == ["3"]
    assert await outcomes(db) == [(2, "healed"), (3, "unhealed")]
    assert await db.fetchval("select count(*) from scanner.rechecks") == 0


async def test_a_job_is_waited_for_and_looking_asks_for_no_other(forum, db):
    await forum.add_members([1, 2], broken=[1, 2])
    engine = await forum.engine()
    await engine.scan(now=NOW)
    await db.execute("update jobs set started = true")
    await look(engine, 1)
    await db.execute("update members set post_count = 0 where id = 1")
    (seconds,) = (await look(engine, 5)).handled.healed
    assert 5 <= seconds < 60
    assert (await outcomes(db), await forum.jobs()) == ([(1, "healed"), (2, None)], [1, 2])


async def test_asking_again_does_not_put_the_verdict_off(forum, db):
    await forum.add_members([1], broken=[1])
    engine = await forum.engine()
    for seconds in (0, 300, 600):
        await db.execute("update jobs set started = true")
        await engine.scan(now=NOW + timedelta(seconds=seconds))
    assert await outcomes(db) == [(1, "unhealed")] * 3


async def test_a_check_that_returns_the_wrong_id_never_passes_as_healed(forum, db):
    await forum.add_members(range(1, 9), broken=[3])
    wrong = SOURCE | {"check": SOURCE["check"].replace("p.id as owner", "p.id + 1 as owner")}
    engine = await forum.engine(sources=[wrong], repair=IN_PLACE)
    await engine.scan(now=NOW)
    await look(engine, 1)
    await look(engine, 600)
    assert await outcomes(db) == [(4, "unhealed")]


async def test_a_wrong_id_does_not_pass_once_its_neighbour_has_healed(forum, db):
    await forum.add_members(range(1, 9), broken=[3, 4])
    wrong = SOURCE | {"check": SOURCE["check"].replace("p.id as owner", "p.id + 1 as owner")}
    engine = await forum.engine(sources=[wrong], repair=IN_PLACE | {"sql": RECOUNT + " and false"})
    await engine.scan(now=NOW)
    await look(engine, 1)  # row 4 gives owner 5 while the rows of both are read together
    await db.execute("update members set post_count = 0 where id = 3")
    for seconds in (2, 4, 600):
        await look(engine, seconds)
    assert await outcomes(db) == [(4, "healed"), (5, "unhealed")]


async def test_a_repair_that_a_retry_delivers_is_verified(forum, db):
    await forum.add_members([1], broken=[1])
    engine = await forum.engine(repair=IN_PLACE)
    holder = await forum.hold("select from members for update")
    await engine.scan(now=NOW)
    await holder.execute("rollback")
    await retry_page(engine.database, engine.binding, 5, NOW + timedelta(seconds=5))
    await look(engine, 5)
    assert await outcomes(db) == [(1, "healed")]


@pytest.mark.parametrize(
    ("source", "repair"),
    [
        ({"name": "counts", "table": "posts", "check": "select member_id as owner from page"}, {}),
        (SOURCE, {"verify_within": "Off"}),
    ],
    ids=["no owner column", "off"],
)
async def test_what_cannot_be_verified_says_so(forum, db, cli, source, repair):
    await forum.add_members([1])
    await db.execute("insert into posts (member_id) values (1)")
    await forum.engine(sources=[source], repair=IN_PLACE | repair)
    cli.use(database_url=db.url, profile=forum.folder / "forum.toml")
    assert "was not verified" in (await cli("sweep", "--verify")).stdout
    assert await outcomes(db) == [(1, None)]


async def test_only_a_sweep_that_verifies_fails_on_an_unhealed_repair(forum, db, cli):
    await forum.add_members([1, 2], broken=[1, 2])
    await forum.engine(repair={"sql": RECOUNT + " and m.id = 1", "verify_within": "1s"})
    cli.use(database_url=db.url, profile=forum.folder / "forum.toml")
    assert "2 repaired" in (await cli("sweep")).stdout
    assert "1 unhealed" in (await cli("sweep", "--verify", code=1)).stdout
    (source,) = (await cli("status", "--json")).json["profiles"][0]["sources"]
    assert (source["healed"], source["unhealed"], source["unhealed_owners"]) == (1, 1, ["2"])
    assert source["recent_findings"] == [2, 1]
    (line,) = (await cli("history", "--owner", "1", "--json")).lines
    assert (line["action"], line["outcome"]) == ("request", "healed")
    assert "\trepaired\t1\thealed" in (await cli("history", "--owner", "1")).stdout

    await db.execute(
        "update members set post_count = 0; update members set post_count = 7 where id = 1"
    )
    assert "1 healed, 0 unhealed" in (await cli("sweep", "--verify")).stdout


async def test_a_declared_write_that_a_trigger_takes_back_is_unhealed(shop, db):
    repair = {"sql": "select from request", "verify_within": "1s"}
    await shop.open(LIKES + "insert into posts values (1, 5), (2, 5)", COUNT, repair=repair)
    assert "2 healed, 0 unhealed" in (await shop("sweep", "--verify")).stdout
    await db.execute("""
        create function stubborn() returns trigger language plpgsql as
            'begin update posts set likes_count = 9 where id = 2 and likes_count = 0;
            return null; end';
        create trigger stubborn after update on posts for each row execute function stubborn();
        update posts set likes_count = 9
    """)
    assert "1 healed, 1 unhealed" in (await shop("sweep", "--verify", code=1)).stdout
    assert sorted((await outcomes(db))[2:]) == [(1, "healed"), (2, "unhealed")]
