"""A profile without `schemas` stays with the tables that it was installed for."""

import pytest

from tests.support.waiting import until
from tests.tenants.estate import COUNT

REFUSAL = "now means t_b."


def under(db, schema):
    return {"database_url": f"{db.url}?options=-csearch_path%3D{schema}"}


@pytest.mark.parametrize("command", ["install", "sweep", "run", "request 2", "once scan"])
async def test_another_search_path_is_refused(estate, db, command):
    await estate.add("t_a", "t_b")
    estate.declare(COUNT)
    await estate("install", **under(db, "t_a"))
    done = await estate(*command.split(), code=2, http_port=0, **under(db, "t_b"))
    assert REFUSAL in done.stderr and "`schemas`" in done.stderr
    assert await estate.counts("t_b") == [1, 9, 1]
    assert REFUSAL in (await estate("status", **under(db, "t_b"))).stdout
    assert REFUSAL in (await estate("doctor", code=1, **under(db, "t_b"))).stdout
    await estate("sweep", **under(db, "t_a"))
    assert await estate.right("t_a")


async def test_a_running_daemon_stops_when_a_formulas_table_is_shadowed(estate, db, cli):
    await estate.add("public")
    await db.execute("create schema t_b")
    cli.use(**under(db, "t_b,public"))
    await estate.open("select", COUNT | {"every": "0s"})
    daemon = await cli.daemon()
    await until(lambda: estate.right("public"))
    await db.execute("create table t_b.likes (post_id integer)")
    await until(lambda: any(REFUSAL in e["error"] for e in daemon.events("page failed")))
    assert await estate.counts("public") == [1, 1, 1]


async def test_a_table_that_is_moved_rebuilt_or_named_in_full_is_accepted(estate, db, cli):
    await estate.add("t_a")
    await db.execute("create schema t_b")
    cli.use(**under(db, "t_b,t_a"))
    await estate.open("select", COUNT)
    await db.execute("""
        alter table t_a.posts set schema t_b;
        create table t_a.copy as table t_a.likes;
        drop table t_a.likes;
        alter table t_a.copy rename to likes
    """)
    await estate("sweep")
    await db.execute("create table t_b.likes as table t_a.likes")
    await estate("sweep", code=2)
    formula = "select count(*) from t_b.likes where post_id = posts.id"
    estate.declare({"table": "posts", "columns": {"likes_count": formula}})
    await estate("sweep")
