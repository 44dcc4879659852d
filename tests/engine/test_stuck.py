"""Owners whom repairs do not mend, and pruning."""

from scanner.observe.reading import read_status
from scanner.runner.holds import Holds
from tests.support.forum import SOURCE
from tests.support.lanes import prune_page


async def stuck(engine):
    snapshot = await read_status(engine.database, [engine.binding], Holds(engine.database))
    found = snapshot.profiles[0].stuck
    assert found.count == len(found.some)
    return sorted(int(mark.owner) for mark in found.some)


async def sweep_and_work(forum, engine, size=50):
    before = (await forum.cursor())["sweep"]
    while (await forum.cursor())["sweep"] == before:
        await engine.scan(size)
        await forum.db.execute("update jobs set started = true where member_id <> 2")


async def test_three_sweeps_with_finished_repairs_make_an_owner_stuck(forum):
    # 1 is repaired in vain, 2 waits in the queue, 3 is never delivered, and 4 has a clean sweep.
    await forum.add_members(range(5), broken=[1, 2, 3, 4])
    await forum.fault([3])
    engine = await forum.engine()
    for mended, expected in ((False, []), (True, []), (False, [1]), (False, [1]), (False, [1, 4])):
        await forum.db.execute("update members set post_count = $1 where id = 4", 1 - mended)
        await sweep_and_work(forum, engine)
        assert await stuck(engine) == expected
    assert (await forum.jobs()).count(1) == 5  # being stuck changes no delivery

    await forum.db.execute("update members set post_count = 0 where id = 1")
    await sweep_and_work(forum, engine)
    assert await stuck(engine) == [4]


async def test_many_pages_of_one_sweep_count_once(forum):
    await forum.add_members(range(6))
    engine = await forum.engine(sources=[{**SOURCE, "check": "select 1 as owner from page"}])
    for expected in ([], [], [1]):
        await sweep_and_work(forum, engine, size=1)
        assert await stuck(engine) == expected


async def test_an_orphan_can_be_stuck_and_is_pruned_once_it_is_gone(forum):
    await forum.db.execute("insert into posts (member_id) values (77)")
    orphans = {**SOURCE, "table": "posts", "check": "select member_id as owner from page"}
    engine = await forum.engine(sources=[orphans])
    for _ in range(3):
        await sweep_and_work(forum, engine)
    assert await stuck(engine) == [77]
    assert await forum.db.column("select owner_id from scanner.requests") == ["77"]

    await forum.db.execute("delete from posts; insert into members values (1)")
    await sweep_and_work(forum, engine)
    assert (
        await forum.db.column(
            "select 1 from scanner.requests union all select 1 from scanner.marks"
        )
        == []
    )


async def test_pruning_goes_in_bounded_batches_and_spares_the_living(forum):
    await forum.add_members(range(0, 1200, 2))
    engine = await forum.engine()
    await forum.db.execute(
        "insert into scanner.requests select 'forum', owner, 'drift', 'k'"
        " from (select generate_series(0, 1199)::text union select 'not a number') o (owner)"
    )
    removed = [(await prune_page(engine.database, engine.binding)).examined for _ in range(4)]
    assert (sum(removed), removed[3]) == (601, 0)
    assert max(removed) <= 500
    left = await forum.db.column("select owner_id::integer from scanner.requests order by 1")
    assert left == list(range(0, 1200, 2))


async def test_the_daemon_shows_stuck_and_slow_owners_and_prunes(forum, scanner):
    await forum.add_members(range(3), broken=[1, 2])
    await forum.fault([2], "select pg_sleep(60)")
    await forum.db.execute(
        "insert into scanner.requests select 'forum', n, 'drift', 'k'"
        " from generate_series(9, 1208) n"
    )
    forum.profile(
        sources=[{**SOURCE, "every": "0s"}],
        repair={"sql": "insert into jobs (member_id) select owner from request"},
    )
    daemon = await scanner.daemon(pace="auto", duty_cycle=1, statement_timeout="1s")
    await daemon.until_metric("scanner_slow_owners", 1)
    await daemon.until_metric("scanner_stuck_owners", 1)
    await daemon.until_metric("scanner_pruned_rows", 1200)
    assert "stuck owners: 1\n  1 (counts" in (await scanner("status")).stdout
