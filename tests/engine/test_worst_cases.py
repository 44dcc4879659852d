"""Floods and hostile text. `make worst` measures the floods at full size."""

import asyncio

import aiohttp

from scanner.daemon.monitor import Monitor
from scanner.daemon.service import Service
from scanner.daemon.worker import Worker
from scanner.demo.server import free_port
from scanner.settings import Settings
from tests.support.forum import SOURCE
from tests.support.lanes import catalog_page
from tests.support.waiting import until

NASTY = [
    "'; drop table people; --",
    '"\\',
    "two\nlines",
    "<b>[red]{x}:y$1%s",
    "\x1b[2J",
    "",
    "NULL",
]


async def test_a_flood_of_repeated_changes_is_one_repair_each(forum):
    await forum.add_members(range(5))
    engine = await forum.engine()
    await forum.db.execute("select scanner.catalog_changed('forum') from generate_series(1, 5500)")
    while (await catalog_page(engine.database, engine.binding, 50, scopes=50)).status != "idle":
        pass
    assert await forum.jobs() == list(range(5))


async def test_a_catalog_pass_starts_again_when_the_owners_key_changes(forum):
    await forum.add_members(range(8, 12))
    engine = await forum.engine(
        repair={"sql": "insert into jobs (member_id) select owner::int from request"}
    )
    await forum.db.execute("select scanner.catalog_changed('forum')")
    await engine.rollover(size=2)
    await forum.db.execute("alter table members alter id type text")
    engine.binding.lookups.forget()
    await engine.rollover()
    assert await forum.jobs() == [8, 9, 10, 11]


async def test_a_huge_error_is_cut_short_everywhere(forum, scanner):
    await forum.add_members([1], broken=[1])
    await forum.fault([1], "do $$ begin raise exception '%', repeat('x', 1048576); end $$")
    done = await scanner("sweep", code=1)
    status = await scanner("status", "--json")
    assert (
        max(map(len, (done.stderr, status.stdout, (await forum.retries())[1]["last_error"]))) < 5000
    )


async def test_hostile_owners_stay_data(forum, cli):
    await forum.db.execute(
        "create table people (name text primary key); create table got (name text)"
    )
    await forum.db.execute("insert into people select unnest($1::text[])", NASTY)
    source = {
        **SOURCE,
        "table": "people",
        "check": "select name as owner, name as detail from page",
    }
    repair = {"sql": "insert into got select owner from request"}
    profile = forum.profile(
        owners={"table": "people"}, sources=[source], repair=repair, rollover=None
    )
    cli.use(database_url=forum.db.url, profile=profile, page_size=1, log_format="console")

    assert sorted(f["owner"] for f in (await cli("audit", "--json", code=1)).lines) == sorted(NASTY)
    plain = (await cli("audit", code=1)).stdout
    await cli("install")
    log = (await cli("sweep")).stderr
    assert sorted(await forum.db.column("select name from got")) == sorted(NASTY)

    await forum.db.execute("alter table got add check (name::integer > 0) not valid")
    log += (await cli("sweep", code=1)).stderr
    assert sorted(await forum.db.column("select owner_id from scanner.retries")) == sorted(NASTY)
    status = (await cli("status")).stdout
    assert plain.count("\n") == len(NASTY)
    for text in (plain, log, status):
        assert "\x1b" not in text
        assert "\nlines" not in text


async def test_a_status_that_cannot_be_read_stops_no_work(forum, scanner):
    await forum.add_members([1], broken=[1])
    await forum.hold("lock scanner.outbox")
    daemon = await scanner.daemon()
    await forum.until_jobs([1])
    assert len(daemon.events("cannot read the status; the gauges are stale")) == 1


async def test_a_wedged_loop_fails_healthz(forum, monkeypatch):
    engine, port = await forum.engine(), free_port()
    monkeypatch.setattr(Monitor, "patience", 0.2)
    monkeypatch.setattr(Worker, "_take_turn", lambda *_: asyncio.Event().wait())
    monkeypatch.setattr(Service, "_listen_for_signals", lambda _: None)
    service = Service(Settings(_env_file=None, http_port=port), engine.database, [engine.binding])
    running = asyncio.create_task(service.run())

    async def wedged():
        try:
            async with aiohttp.request("GET", f"http://127.0.0.1:{port}/healthz") as response:
                return response.status == 503 and "worker" in await response.text()
        except aiohttp.ClientConnectionError:
            return False

    assert await until(wedged)
    service._stop()
    service._stop()
    await running
