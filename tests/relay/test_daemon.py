"""The daemon's relay: outages, crashes, other daemons, pauses and signals."""

import asyncio
import base64
import signal
from collections import Counter
from itertools import pairwise

from aiohttp import web

from tests.relay.endpoint import SECRET
from tests.support.waiting import until


async def looks(daemon, outcome, more=2):
    """Wait until the relay has had more pages with this outcome."""

    async def pages():
        return await daemon.metric("scanner_pages_total", kind="relay", outcome=outcome) or 0

    async def enough():
        return await pages() >= goal

    goal = await pages() + more
    await until(enough)


async def test_an_endpoint_that_is_down_is_probed_and_shown(outbox, endpoint, scanner, monkeypatch):
    url = endpoint.url.replace("//", "//app:hunter2%21@") + "?token=t0ken-in-the-query"
    monkeypatch.setenv("REPAIR_URL", url)
    outbox.configure(url=None, url_env="REPAIR_URL")
    endpoint.always(503)
    await outbox.fill(range(300))
    daemon = await scanner.daemon(log_level="debug")
    await until(lambda: any(b.at - a.at >= 2 for a, b in pairwise(endpoint.calls)))
    assert len(endpoint.calls) <= 18  # the first burst, and then a probe after 1 s and after 2
    assert await daemon.metric("scanner_pages_total", kind="relay") < 100  # it does not spin

    await scanner("pause")
    endpoint.answer = None
    output = await outbox.all_output(daemon)
    assert "(attempt 1): the webhook answered 503" in output
    assert daemon.events("not relayed")[0]["errors"] == ["the webhook answered 503"]
    credentials = base64.b64encode(b"app:hunter2!").decode()
    assert endpoint.calls[0].request.headers["Authorization"] == f"Basic {credentials}"
    for hidden in ("hunter2", "t0ken", credentials, SECRET[6:]):
        assert hidden not in output

    await scanner("resume")
    await outbox.until_none()
    assert sorted(endpoint.accepted) == [*range(300)]
    await daemon.until_metric("scanner_relay_attempts_total", 300, outcome="delivered")
    assert await daemon.metric("scanner_relay_attempts_total") == len(endpoint.calls)


async def test_nothing_is_sent_during_a_retry_after(outbox, endpoint, scanner):
    async def at_first(call):
        if len(endpoint.calls) == 3:
            return web.Response(status=429, headers={"Retry-After": "2"})
        return 200

    outbox.configure(concurrency=1)
    endpoint.answer = at_first
    await outbox.fill(range(20))
    await scanner.daemon(page_size=0)  # which stops the scans, but not the relay
    await outbox.until_none()
    assert [b.at - a.at for a, b in pairwise(endpoint.calls)][2] >= 2
    assert sorted(endpoint.accepted) == [*range(20)]


async def test_daemons_share_a_flaky_endpoint_and_send_each_job_once(outbox, endpoint, scanner):
    tries = Counter()

    async def flaky(call):
        await asyncio.sleep(0.05)
        tries[call.owner] += 1
        return 500 if call.owner % 5 == 0 and tries[call.owner] == 1 else 200

    endpoint.answer = flaky
    daemons = await asyncio.gather(scanner.daemon(), scanner.daemon())
    await outbox.fill(range(400))
    await outbox.until_none()
    assert sorted(endpoint.accepted) == [*range(400)]
    assert len(endpoint.calls) == 480
    assert {len(ids) for ids in endpoint.ids().values()} == {1}
    assert all(daemon.events("relayed") for daemon in daemons)


async def test_a_job_sent_but_not_recorded_is_sent_again_with_its_id(outbox, endpoint, scanner):
    async def kill(_):
        endpoint.answer = None
        daemon.process.kill()
        await daemon.process.wait()

    outbox.configure(timeout="500ms")
    daemon = await scanner.daemon()
    endpoint.answer = kill
    await outbox.fill([1])
    await daemon.process.wait()
    (row,) = await outbox.rows("lease is not null and in_doubt")
    await scanner("sweep")
    first, second = endpoint.calls
    assert (first.id, first.job) == (second.id, second.job)
    assert second.at >= row["held_until"].timestamp()


async def test_pauses_and_holds_stop_it_with_jobs_in_hand(outbox, endpoint, scanner):
    await outbox.db.execute("create table closed ()")
    holds = [{"name": "closed", "sql": "select count(*) > 0 from closed"}]
    outbox.configure(holds, concurrency=2, timeout="2m")
    answers = asyncio.Semaphore(0)

    async def when_let(_):
        await answers.acquire()

    async def by_signal(number):
        daemon.signal(number)

    endpoint.answer = when_let
    await outbox.fill(range(20))
    daemon = await scanner.daemon()
    execute = outbox.db.execute
    for stop, go in (
        (lambda: scanner("pause"), lambda: scanner("resume")),
        (lambda: execute("insert into closed select"), lambda: execute("delete from closed")),
        (lambda: by_signal(signal.SIGUSR1), lambda: by_signal(signal.SIGUSR2)),
    ):
        await until(lambda: endpoint.in_flight == 2)
        sent = len(endpoint.calls)
        await stop()
        await looks(daemon, "paused", 1)
        answers.release(), answers.release()
        await outbox.until_none("lease is not null")
        assert len(endpoint.calls) == sent
        assert len(await outbox.rows("attempts = 0 and not in_doubt")) == 20 - sent
        await go()
    await until(lambda: len(endpoint.calls) == 8)


async def test_sighup_changes_the_endpoint_and_sigterm_finishes_its_sends(
    outbox, endpoint, scanner
):
    gate = asyncio.Event()

    async def when_open(_):
        await gate.wait()

    outbox.configure(concurrency=2, timeout="2m")
    endpoint.answer = when_open
    await outbox.fill(range(10))
    daemon = await scanner.daemon()
    await until(lambda: endpoint.in_flight == 2)

    outbox.configure(secret_env="NO_SUCH_SECRET")
    daemon.signal(signal.SIGHUP)
    (refused,) = await until(lambda: daemon.events("reload failed; keeping the old profiles"))
    assert "NO_SUCH_SECRET is not set" in refused["error"]
    outbox.configure(concurrency=3, timeout="2m", url=endpoint.url + "/new")
    daemon.signal(signal.SIGHUP)
    await until(lambda: endpoint.in_flight == 5)

    daemon.signal(signal.SIGTERM)
    await until(lambda: daemon.events("stopping after the page in flight"))

    async def only_those_in_flight_are_leased():
        return len(await outbox.rows("lease is not null")) == 5

    await looks(daemon, "paused", 4)
    await until(only_those_in_flight_are_leased)
    gate.set()
    assert await daemon.process.wait() == 0
    assert Counter(c.request.path for c in endpoint.calls) == {"/repair": 2, "/repair/new": 3}
    left = await outbox.owners("lease is null and not in_doubt")
    assert sorted(left + endpoint.accepted) == [*range(10)]
    assert await outbox.owners() == left


async def test_a_lost_connection_loses_no_outcome(outbox, endpoint, scanner):
    killer = await outbox.db.connect()

    async def cut(call):
        if call.owner == 30:
            await killer.execute(
                "select pg_terminate_backend(pid) from pg_stat_activity"
                " where datname = current_database() and application_name like '%scanner%'"
            )

    outbox.configure(timeout="3s")
    endpoint.answer = cut
    await outbox.fill(range(100))
    daemon = await scanner.daemon()
    await outbox.until_none()
    assert sorted(endpoint.accepted) == [*range(100)]
    await daemon.until_metric("scanner_relay_attempts_total", 100)


async def test_a_plain_outbox_is_left_alone(outbox, forum, scanner):
    forum.profile(repair={"queue": "outbox"}, rollover=None)
    await forum.add_members([1, 2], broken=[2])
    daemon = await scanner.daemon()
    await daemon.until_metric("scanner_outbox_jobs", 1)
    await scanner("sweep")
    assert await daemon.metric("scanner_pages_total", kind="relay") is None
    assert await outbox.owners("attempts = 0 and held_until is null and not in_doubt") == [2]
