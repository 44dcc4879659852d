"""Notices from real daemons to real receivers."""

import signal

from tests.declared.shop import COUNT
from tests.notices.receivers import TOKEN
from tests.standing.steps import posts
from tests.support.waiting import until

REPORTED = COUNT | {"action": "report", "every": "200ms"}
MEND = "update posts set likes_count = 0"
WAITING = "select count(*) from scanner.notice_outbox"


async def until_waiting(db, count):
    await until(lambda: db.fetchval(f"select ({WAITING}) = $1", count))


async def logged(daemon, event):
    async def seen():
        return daemon.events(event)

    await until(seen)
    return daemon.events(event)[0]


async def test_two_daemons_say_once_that_it_is_wrong_and_once_that_it_is_right(shop, hook, mailbox):
    await mailbox.start()
    await shop.open(posts(9, "id < 4"), REPORTED)
    await shop("sweep", code=1)
    daemons = [await shop.cli.daemon(notify_url=f"{hook.url}, {mailbox.url}") for _ in range(2)]
    for receiver in (hook, mailbox):
        message = await receiver.until(1)
        assert "Reason: 3 owners with drift that is only reported" in message
        assert "Likeliest cause: " in message and "Next: scanner audit --source posts" in message
    await shop.db.execute(MEND)
    await hook.until(2), await mailbox.until(2)
    assert [await daemon.stop() for daemon in daemons] == [0, 0]
    assert hook.titles == mailbox.titles == ["posts is wrong", "posts is right again"]
    assert await shop.db.fetchval(WAITING) == 0


async def test_a_service_that_is_down_loses_nothing_and_holds_up_nothing(shop, hook, mailbox):
    await shop.open(posts(9, "id = 1"), REPORTED)
    await shop("sweep", code=1)
    urls = f"{mailbox.url} {hook.url}"
    daemon = await shop.cli.daemon(notify_url=urls, log_level="debug")
    await hook.until(1)
    assert (await logged(daemon, "notice not sent"))["error"] == "it refused the connection"
    await shop.db.execute(MEND)
    await hook.until(2)
    await daemon.until_metric("scanner_notices_waiting", 2)
    assert await daemon.metric("scanner_outbox_jobs") == 0
    assert await shop.db.fetchval("select count(*) from scanner.outbox") == 0
    status = (await shop("status")).stdout
    assert "notices: 2 not sent to E-Mail" in status and "it refused the connection" in status
    assert "outbox" not in status
    await daemon.stop()
    said = daemon.log.read_text() + status
    assert not [text for text in (TOKEN, "example.com", f":{mailbox.port}") if text in said]

    await shop.db.execute("update scanner.notice_outbox set next_attempt_at = now() + '9 min'")
    await mailbox.start()
    await shop.cli.daemon(notify_url=urls)
    await until_waiting(shop.db, 0)
    assert hook.titles == mailbox.titles == ["posts is wrong", "posts is right again"]


async def test_a_notice_that_was_in_flight_at_a_kill_is_sent_again(shop, hook):
    await shop.open(posts(9, "id = 1"), REPORTED)
    await shop("sweep", code=1)
    hook.answering.clear()
    daemon = await shop.cli.daemon(notify_url=hook.url)
    await hook.until(1)
    sweeps = await shop.db.fetchval("select sweep from scanner.cursors")
    await until(lambda: shop.db.fetchval("select sweep > $1 + 1 from scanner.cursors", sweeps))
    daemon.signal(signal.SIGKILL)
    await daemon.process.wait()
    hook.answering.set()
    leased = "select lease is not null and next_attempt_at > now() from scanner.notice_outbox"
    assert await shop.db.fetchval(leased)
    await shop.db.execute("update scanner.notice_outbox set next_attempt_at = now()")
    await shop.cli.daemon(notify_url=hook.url)
    await until_waiting(shop.db, 0)
    assert hook.messages == hook.messages[:1] * 2


async def test_a_daemon_that_is_stopped_records_the_notice_in_flight(shop, hook):
    await shop.open(posts(600), COUNT)
    await shop("sweep")
    await shop.db.execute("update posts set likes_count = 9")
    await shop("sweep", code=1)
    hook.answering.clear()
    daemon = await shop.cli.daemon(notify_url=hook.url)
    message = await hook.until(1)
    assert "its fuse blew" in message and "scanner resume --source posts" in message
    daemon.signal(signal.SIGTERM)
    await logged(daemon, "stopping after the page in flight")
    hook.answering.set()
    assert await daemon.process.wait() == 0
    assert await shop.db.fetchval(WAITING) == 0


async def test_tenants_make_one_message(estate, hook):
    await estate.add(*(f"t_{n}" for n in range(8)))
    await estate.add("t_fine", wrong=())
    await estate.start(REPORTED | {"every": "1h"})
    await estate("sweep", code=1)
    daemon = await estate.cli.daemon(notify_url=hook.url)
    message = await hook.until(1)
    await daemon.stop()
    assert hook.titles == ["posts is wrong in 8 tenants"]
    assert "scanner audit --source posts --schema t_0" in message and "t_fine" not in message


async def test_a_failure_is_told_without_the_text_of_its_error(shop, hook):
    failing = """
        create function liked(integer) returns integer language plpgsql stable
        as 'begin raise undefined_column using message = ''private''; end';
    """
    await shop.open(posts(3) + failing, COUNT | {"columns": {"likes_count": "liked(id)"}})
    await shop("sweep", code=1)
    assert "private" in (await shop("status")).stdout
    await shop.cli.daemon(notify_url=hook.url)
    message = await hook.until(1)
    assert hook.titles == ["posts is failing"]
    assert "SQLSTATE 42703 (undefined column)" in message and "private" not in message


async def test_a_rename_tells_nothing_twice_and_keeps_what_waits(shop, hook, mailbox):
    await shop.open(posts(9, "id = 1"), REPORTED)
    await shop("sweep", code=1)
    daemon = await shop.cli.daemon(notify_url=f"{hook.url} {mailbox.url}")
    await hook.until(1)
    await daemon.stop()
    shop.declare(REPORTED, name="store", renamed_from="shop")
    await shop("install")
    noted = "select profile, condition, untold_since from scanner.notices"
    assert [*map(tuple, await shop.db.fetch(noted))] == [("store", "wrong", None)]
    assert "1 not sent to E-Mail" in (await shop("status")).stdout
    assert "notices, never sent: 1" in (await shop("forget", "store", code=None)).stdout
    assert "no notice waits" in (await shop("notify", "--drop", "Slack", code=2)).stderr
    assert (await shop("notify", "--drop", "e-mail")).stdout == "Dropped 1 notice for e-mail.\n"
    assert await shop.db.fetchval(WAITING) == 0
