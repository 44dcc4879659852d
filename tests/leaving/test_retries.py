"""`scanner retries`."""

import asyncio

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.declared.shop import COUNT, LIKES
from tests.support.waiting import until

DELIVERY_LOCK = "select pg_advisory_xact_lock(hashtext('scanner.delivery'), hashtext('forum'))"


async def failing(forum, scanner):
    await forum.add_members([1, 2, 3], broken=[1, 2, 3])
    await forum.fault([1, 2, 3])
    await scanner("sweep", code=1)


async def test_retries_are_listed_and_only_the_chosen_are_run(forum, scanner, db):
    await failing(forum, scanner)
    listed = await scanner("retries", "--json", "--source", "counts", "--limit", 2)
    assert [(r["kind"], r["owner"]) for r in listed.lines] == [("retry", "1"), ("retry", "2")]
    assert "3 retries failing; the oldest 2 are shown" in listed.stderr
    assert "no repair today" in (await scanner("retries", "--now", "--owner", 1, code=1)).stdout
    await db.execute("delete from faults; update scanner.retries set next_attempt_at = now()")
    await scanner("retries", "--now", "--owner", 2)
    assert (await forum.jobs(), [*await forum.retries()]) == ([2], [1, 3])
    await scanner("pause")
    assert "is paused" in (await scanner("retries", "--now", code=1)).stderr
    assert await forum.jobs() == [2]


async def test_dropping_needs_yes_and_waits_for_the_delivery_lock(forum, scanner, db):
    await failing(forum, scanner)
    for wrong in (["--now", "--drop"], ["--yes"], ["--source", "none"], ["--limit", 0]):
        await scanner("retries", *wrong, code=2)
    assert "would drop 3 retries" in (await scanner("retries", "--drop", code=2)).stderr
    holder = await forum.hold(DELIVERY_LOCK)
    dropping = asyncio.ensure_future(scanner("retries", "--drop", "--yes", "--owner", 3))
    await until(lambda: db.fetchval("select exists (select from pg_locks where not granted)"))
    await holder.execute("commit")
    assert "dropped 1 retry" in (await dropping).stderr
    assert [*await forum.retries()] == [1, 2]


async def test_failing_rechecks_are_run_and_dropped(shop, db):
    rows = "insert into posts values (1, 9), (2, 9), (3, 9);"
    await shop.open(f"{LIKES} {rows} alter table posts add check (likes_count > 0)", COUNT)
    await shop("sweep", code=1)
    assert [line["kind"] for line in (await shop("retries", "--json")).lines] == ["recheck"] * 3
    await db.execute("alter table posts drop constraint posts_likes_count_check")
    await shop("retries", "--now", "--owner", 2)
    await shop("retries", "--drop", "--yes", "--limit", 1)
    await shop("retries", "--now")
    assert await db.column("select likes_count from posts order by id") == [9, 0, 0]


async def test_failing_jobs_are_run_and_dropped(forum, cli, db):
    answer = web.Response(status=400)
    received = []

    async def endpoint(request):
        received.append(await request.json())
        return web.Response(status=answer.status)

    application = web.Application()
    application.router.add_post("/", endpoint)
    async with TestServer(application, host="127.0.0.1") as server:
        repair = {"queue": "webhook", "url": str(server.make_url("/")), "secret_env": "SECRET"}
        cli.use(database_url=db.url, profile=forum.profile(repair=repair, rollover=None))
        env = {"SECRET": "whsec_" + "c2VjcmV0" * 4}
        await forum.add_members([1, 2], broken=[1, 2])
        await cli("install")
        await cli("sweep", code=1, env=env)
        listed = await cli("retries", "--json", "--source", "counts")
        assert [(r["kind"], r["reason"]) for r in listed.lines] == [("job", "drift")] * 2
        await cli("retries", "--drop", "--yes", "--owner", 1)
        answer.set_status(200)
        received.clear()
        await cli("retries", "--now", env=env)
    assert [str(job["owner"]) for job in received] == ["2"]
    assert await db.fetchval("select count(*) from scanner.outbox") == 0
