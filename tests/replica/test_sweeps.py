"""What sweeps read on the standby, and what they confirm on the primary."""

import pytest

from tests.support.waiting import until
from tests.tenants.estate import BY_HAND, COUNT, OWNERS

RECOUNT = {
    "lock": "select id as owner from posts join request on owner = id"
    " for no key update of posts skip locked",
    "sql": "update posts set likes_count = (select count(*) from likes where post_id = posts.id)"
    " from request where owner = id",
}
# It walks the likes, and does not say which of their columns is the owner.
NO_OWNER = {
    "name": "counts",
    "table": "likes",
    "check": "select post_id as owner from page join posts p on p.id = post_id"
    " where likes_count <> (select count(*) from likes where post_id = p.id)",
}
ALWAYS = {"every": "0s"}
PROFILES = {
    "declared": {"derived": [COUNT | ALWAYS]},
    "by hand": {"sources": [BY_HAND | ALWAYS], "owners": OWNERS, "repair": RECOUNT},
    "no owner": {"sources": [NO_OWNER | ALWAYS], "owners": OWNERS, "repair": RECOUNT},
}
each_kind = pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
GROW = """
insert into posts select n, 1 from generate_series(4, 3000) n;
insert into likes (post_id) select generate_series(4, 3000);
analyze
"""


async def rows_read(db):
    """From the application's tables. A backend reports its reads by the time it has gone."""
    db.close()
    await db.reconnect()
    others = "select from pg_stat_activity where datname = $1 and pid <> pg_backend_pid()"

    async def alone():
        return not await db.fetch(others, db.name)

    await until(alone)
    return await db.fetchval("""
        select (select sum(seq_tup_read) from pg_stat_user_tables where schemaname = 'public')
            + (select sum(idx_tup_read) from pg_stat_user_indexes where schemaname = 'public')
    """)


@each_kind
async def test_a_clean_sweep_reads_no_rows_on_the_primary_and_drift_only_a_few(pair, profile):
    await pair.add("public", wrong=())
    await pair.db.execute(GROW)
    await pair.open("select", **profile)
    before = await rows_read(pair.db)
    assert "3,000" in (await pair("sweep")).stdout
    assert await rows_read(pair.db) == before

    await pair.db.execute("update posts set likes_count = 9 where id = 2")
    await pair("sweep")
    assert 0 < await rows_read(pair.db) - before < 1000
    assert await pair.right("public")


@each_kind
async def test_lag_never_causes_a_repair_and_only_delays_one(pair, cli, profile):
    await pair.add("public", wrong=(2,))
    await pair.open("select", **profile)
    await pair.pause_replay()
    await pair.db.execute("update posts set likes_count = 1")
    version = "select xmin::text from posts where id = 2"
    written = await pair.db.fetchval(version)

    await cli.daemon(max_replica_lag="off")
    await pair.until_swept()
    assert await pair.db.fetchval("select count(*) from scanner.requests") == 0

    await pair.db.execute("update posts set likes_count = 9 where id = 3")
    await pair.resume_replay()
    await until(lambda: pair.right("public"))
    assert await pair.db.fetchval(version) == written


async def test_coverage_counts_from_what_the_standby_has_replayed(pair, db, cli):
    await pair.add("public", wrong=())
    await pair.open("select", COUNT | ALWAYS)
    await pair.pause_replay()
    unseen = await db.fetchval("update posts set title = 'new' returning clock_timestamp()")
    await cli.daemon(max_replica_lag="off")
    await pair.until_swept()

    def covers():
        return db.fetchval("select last_started_at >= $1 from scanner.cursors", unseen)

    assert await covers() is False
    await pair.resume_replay()
    await until(covers)


async def test_a_row_that_breaks_the_check_is_skipped_only_if_it_does_so_on_the_primary(pair, cli):
    await pair.add("public", wrong=(2,))
    check = "select id as owner from page where 1 / (likes_count - 9) = 5"
    await pair.open("select", sources=[BY_HAND | ALWAYS | {"check": check}], owners=OWNERS)
    await pair.pause_replay()
    await pair.db.execute("update posts set likes_count = 1")
    daemon = await cli.daemon(max_replica_lag="off")
    await pair.until_swept()
    assert await daemon.stop() == 0
    assert await pair.db.fetchval("select count(*) from scanner.skipped") == 0

    await pair.db.execute("update posts set likes_count = 9 where id = 3")
    await pair.resume_replay()
    await pair("sweep", code=1)
    assert await pair.db.fetchval("select count(*) from scanner.skipped") == 1


async def test_a_migration_that_the_standby_lacks_is_waited_for(pair, db, cli):
    await pair.add("public")
    await db.execute("alter table posts rename likes_count to hearts")
    await pair.pause_replay()
    await pair.open("alter table posts rename hearts to likes_count", COUNT | ALWAYS)
    daemon = await cli.daemon(max_replica_lag="off")
    await until(lambda: daemon.events("waiting for the replica"))
    await pair.resume_replay()
    await until(lambda: pair.right("public"))
    assert not daemon.events("page failed")


async def test_each_tenant_is_read_in_its_own_schema(pair):
    await pair.add("t_a", wrong=(1,))
    await pair.add("t_b", wrong=(3,))
    await pair.start(COUNT)
    await pair("sweep")
    assert await pair.right("t_a", "t_b")
    assert "no problems" in (await pair("doctor")).stdout
