"""The status page, in a real browser against a real daemon."""

import signal

import aiohttp

from scanner.observe.page import status_page
from scanner.observe.state import State
from scanner.observe.status import Snapshot
from scanner.runner.holds import HoldStatus
from tests.support.browser import browser

OWNER, ERROR, REASON = (
    f"<img src=x onerror=window.ran=1><script>window.ran=1</script>{name}{'W' * 200}"
    for name in ("owner", "error", "reason")
)


async def test_the_page_in_a_browser(scanner, forum, tmp_path):
    await forum.add_members([1, 2], broken=[2])
    await forum.fault([2], f"do 'begin raise exception ''{ERROR}''; end'")
    await forum.db.execute(
        "insert into scanner.retries (profile, owner_id, reason, request_key, next_attempt_at)"
        " values ('forum', $1, 'manual', 'key', 'infinity')",
        OWNER,
    )
    await scanner("sweep", code=1)
    async with browser(tmp_path / "chromium") as tab:
        daemon = await scanner.daemon(scan_interval="1m", rollover_interval="1m")
        url = f"http://127.0.0.1:{daemon.port}/"
        await tab.open(url, width=375)
        assert "Paused" not in await tab.until_text("counts", OWNER, ERROR)

        await scanner("pause", "--reason", REASON)
        await tab.until_text(OWNER, ERROR, f"Paused. {REASON}")
        assert await tab.evaluate("window.ran") is None
        assert await tab.evaluate("document.querySelectorAll('img, main script').length") == 0
        assert await tab.evaluate("document.documentElement.scrollWidth") <= 375

        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            async with aiohttp.request(method, url) as response:
                assert response.status == (200 if method == "GET" else 405)
                if response.ok:
                    assert "default-src 'none'" in response.headers["Content-Security-Policy"]

        await daemon.stop()
        await tab.until_text("The scanner is not answering")

        # The same tab finds the next daemon, which has no database.
        await scanner.daemon(wait_for=None, http_port=daemon.port, database_url=None)
        assert "not answering" not in await tab.until_text("The database is down")
        scanner.processes[-1].send_signal(signal.SIGUSR1)
        await tab.until_text("Paused by signal, but not yet saved")


async def test_time_remaining_and_warnings(scanner, forum):
    await forum.db.execute(
        "update scanner.cursors set watermark_id = '400', sweep_examined = 100,"
        " sweep_expected = 400, sweep_started_at = now() - interval '1 hour';"
        "insert into scanner.skipped select profile, source, 'row-7', sweep, 'unreadable'"
        " from scanner.cursors;"
        "insert into scanner.marks select profile, 'owner-9', source, sweep, 3, true"
        " from scanner.cursors"
    )
    stored = (await scanner("status", "--json")).json

    def page(profile=(), source=(), **changes):
        snapshot = Snapshot.model_validate(stored)
        vars(snapshot.profiles[0]).update(profile)
        vars(snapshot.profiles[0].sources[0]).update(source)
        state = State(database_up=True, problem=None, snapshot=snapshot)
        vars(state).update(changes)
        return status_page(state).text

    healthy = page()
    for part in ("25%", "about 3h left", "row-7", "unreadable", "owner-9"):
        assert part in healthy
    assert 'class="notice warn"' not in healthy
    assert "pg_cron" not in healthy
    assert "old-sweep" in page({"active_cron_jobs": ["old-sweep"]})
    for text, expected in (
        (page({"paused": True}), "Paused."),
        (page({"holds": [HoldStatus(hold="deep", held=True)]}), "Held by deep."),
        (page(source={"paused": True, "fuse_blown": True}), "The fuse has blown."),
        (page(source={"last_error": "no such column"}), "no such column"),
        (page(source={"sweep_expected": 0}), "0%"),
        (page(unsaved_pause=True), "not yet saved"),
        (page(read_at=State().read_at - 600), "These figures are stale."),
        (page(database_up=False, problem="refused"), "The database is down."),
    ):
        assert expected in text
        assert " left<" not in text
