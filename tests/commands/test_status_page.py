"""The status page, in a real browser against a real daemon."""

import signal
import time

import aiohttp
import pytest

from scanner.observe import answers
from scanner.observe.page import status_page
from scanner.observe.standing import standing_of
from scanner.observe.state import State
from scanner.observe.status import Cause, Change, Known, Snapshot, Watch
from scanner.runner.holds import HoldStatus
from tests.declared.shop import Shop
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


async def test_drift_and_its_cause_in_a_browser(db, cli, tmp_path):
    shop = Shop(db, cli)
    await shop.open(
        "create table people (id integer primary key, name text);"
        "create table badges (id integer primary key, label text);"
        "insert into people values (7, 'secret-new'); insert into badges values (7, 'secret-old')",
        {
            "table": "badges",
            "columns": {"label": "select name from people where id = badges.id"},
            "watch": {"people": "id"},
            "causes": True,
        },
    )
    await shop("sweep")
    await shop("sweep")
    daemon = await cli.daemon()
    async with browser(tmp_path / "chromium") as tab:
        await tab.open(f"http://127.0.0.1:{daemon.port}/", width=375)
        await tab.until_text("no known drift is left", "now finds 0, down from 1")

        # Quoted names are not masked, so they are how markup reaches a statement.
        markup = "</code><img src=x onerror=window.ran=1>"
        writer = await db.connect()
        await writer.execute(f"set application_name = '{markup}'")
        rename = (
            f"""update people "{markup}" set name = 'secret-er' || name /* secret-note */"""
            f""" returning id as "<script>window.ran=1</script>", id as "{"W" * 200}" """
        )
        await writer.execute(rename)
        await tab.until_text("Too little evidence.", "Suspects, on too little", "2 of 2 in")
        await writer.execute(rename)
        text = await tab.until_text("Most likely this statement", "Still drifting", "3 of 3 in")
        assert text.count(f'update people "{markup}" set name = ?') == 2
        assert text.count(f"{markup}, role postgres") == 2
        assert text.count("updated id=7 label") == 3
        assert await tab.evaluate("window.ran") is None
        assert await tab.evaluate("document.querySelectorAll('img, main script').length") == 0
        assert await tab.evaluate("document.documentElement.scrollWidth") <= 375
        bars = "[...document.querySelectorAll('rect')].map(r => r.getBoundingClientRect().height)"
        assert (await tab.evaluate(bars))[:2] == pytest.approx([37, 1.85], abs=0.1)

        assert "secret-old" in str(await shop.history())
        for path in ("/", "/status"):
            _, body = await daemon.get(path)
            assert "label" in body
            assert "secret" not in body

        await db.execute("alter table people disable trigger user")
        await tab.until_text("Unknown.", "The watch is blind:")


async def test_the_answers_claim_no_more_than_is_known(scanner):
    stored = (await scanner("status", "--json")).json
    swept = {"coverage_age_seconds": 30, "recent_findings": [0, 0], "last_sweep_findings": 0}

    swept["known"] = Known(vouched=True)

    def snapshot(profile=(), **source):
        snapshot = Snapshot.model_validate(stored)
        vars(snapshot.profiles[0]).update(profile)
        vars(snapshot.profiles[0].sources[0]).update(swept | source)
        (status,) = snapshot.profiles
        (its,) = status.sources
        its.standing, its.standing_reason = standing_of(its, status, 300)
        return snapshot

    def leads(doing="running", profile=(), **source):
        (status,) = snapshot(profile, **source).profiles
        asked = (answers.is_it_right, answers.is_it_improving, answers.what_breaks_it)
        return " ".join(ask(status, doing).lead for ask in asked)

    def page(profile=(), read_at=None, **source):
        state = State(database_up=True, problem=None, snapshot=snapshot(profile, **source))
        state.read_at = read_at or state.read_at
        return status_page(state).text

    unknown = "Unknown. Unknown. Unknown."
    assert leads() == "Yes. Staying clean. Nothing seen."
    assert leads("unknown") == leads("paused", {"paused": True}) == unknown
    assert leads("held") == "Yes. Unknown. Unknown."
    assert leads(paused=True) == leads(last_error="no such column") == unknown
    assert leads(profile={"read_only": True}) == unknown
    who = {"statement": "delete", "application": "", "role": "app", "last_drift_at": time.time()}
    old = Cause(changes=9, drifted=9, **who | {"last_drift_at": 0})
    suspect = Cause(changes=4, drifted=4, enough_evidence=False, **who)
    for source, expected in (
        ({"coverage_age_seconds": None, "recent_findings": []}, "Unknown. Too early to say. Unk"),
        ({"coverage_age_seconds": 90_000}, "Unknown. Staying"),
        ({"skipped_count": 1}, "Unknown. Staying"),
        ({"reported_count": 4, "recent_findings": [4, 4]}, "No. About the same. Unknown."),
        ({"paused": True, "fuse_blown": True}, "No."),
        ({"known": Known(vouched=True, unhealed=1), "healed": 999}, "No."),
        ({"verifying": 1}, "Not yet."),
        ({"known": Known(vouched=True, unproved=9), "recent_findings": [1, 9]}, "Unknown. No, wor"),
        ({"recent_findings": [90, 0], "watch": Watch(findings=5)}, "Yes. Still drifting."),
        ({"recent_findings": [90, 0]}, "Yes. Yes."),
        ({"watch": Watch(blind=["gone"])}, "Unknown. Staying clean. Unknown."),
        ({"watch": Watch(oldest_age_seconds=90)}, "Unknown."),
        ({"watch": Watch(sweep_owed=True)}, "Unknown."),
        ({"causes": [old]}, "Yes. Staying clean. Nothing seen."),
        ({"causes": [old], "healed": 1}, "Yes. Staying clean. Unknown."),
        ({"causes": [old, Cause(changes=900, drifted=3, **who)]}, "Yes. Staying clean. Perhaps"),
        ({"causes": [suspect]}, "Yes. Staying clean. Too little evidence."),
    ):
        assert leads(**source).startswith(expected), source

    assert (
        page({"paused": True}, read_at=State().read_at - 600, reported_count=1).count("Unknown.")
        == 3
    )
    assert "99%" in page(healed=999, unhealed=1)
    assert "The watch is late" in page(watch=Watch(oldest_age_seconds=90))
    assert "The watch is late" not in page(watch=Watch(oldest_age_seconds=90), paused=True)
    asked = Change(
        at=0, action="request", owner="9", key=None, columns=[], outcome=None, undone=False
    )
    assert "requested <b>9" in page({"in_place": False}, changes=[asked])
    assert "repaired <b>9" in page({"in_place": True}, changes=[asked])
