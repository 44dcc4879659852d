"""The status page, in a real browser against a real daemon."""

import asyncio
import json
import re
import signal
import time

import aiohttp
import pytest
from markupsafe import Markup

from scanner.demo.server import free_port
from scanner.observe import answers
from scanner.observe.page import status_page
from scanner.observe.standing import standing_of
from scanner.observe.state import State
from scanner.observe.status import Cause, Change, Known, Snapshot, Watch
from scanner.runner.holds import HoldStatus
from tests.careful.steps import CAREFUL, liked
from tests.declared.shop import COUNT, DAILY, LIKES, SALES, Shop
from tests.support.browser import browser
from tests.support.database import Databases
from tests.support.waiting import until
from tests.tenants.estate import Estate

OWNER, ERROR, REASON = (
    f"<img src=x onerror=window.ran=1><script>window.ran=1</script>{name}{'W' * 200}"
    for name in ("owner", "error", "reason")
)
REPORTED = COUNT | {"action": "report", "every": "1h"}
FIRST = "document.querySelector('.concern').innerText"
IN_VIEW = """[...document.querySelectorAll('.outage')].filter(notice => {
    const box = notice.getBoundingClientRect();
    return box.height && box.top >= 0 && box.bottom < innerHeight;
}).map(notice => notice.innerText).join()"""


@pytest.fixture
async def tab(tmp_path):
    async with browser(tmp_path / "chromium") as tab:
        yield tab


def words(html):
    return Markup(re.sub(r"(?s)<(style|script).*?</\1>|<p id=.silent.*?</p>", "", html)).striptags()


def home(daemon):
    return f"http://127.0.0.1:{daemon.port}/"


async def until_words(daemon, path, *wanted):
    text = ""

    async def shown():
        nonlocal text
        text = words((await daemon.get(path))[1])
        return all(part in text for part in wanted)

    try:
        await until(shown, timeout=20)
    except AssertionError:
        raise AssertionError(f"{wanted} not all in {text!r}") from None
    return text


async def unfold(tab):
    await tab.until_text("Backlog")
    await tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")


async def assert_usable(tab):
    for width in (1000, 375):
        await tab.resize(width)
        assert await tab.evaluate("document.documentElement.scrollWidth") <= width
        for scheme in ("dark", "light"):
            await tab.use_scheme(scheme)
            assert await tab.serious_faults() == {}, (width, scheme)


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
        await unfold(tab)
        assert "Paused" not in await tab.until_text("counts", OWNER[:120], ERROR)

        await scanner("pause", "--reason", REASON)
        await tab.until_text(OWNER[:120], ERROR, f"Paused. {REASON}")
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
        (page(source={"paused": True, "fuse_blown": True}), "The fuse has blown"),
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
        await unfold(tab)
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
    assert "requested 9" in words(page({"in_place": False}, changes=[asked]))
    assert "repaired 9" in words(page({"in_place": True}, changes=[asked]))


async def test_reported_drift_names_rows_columns_and_the_next_command(db, cli, tab):
    shop = Shop(db, cli)
    await shop.open(
        f"""{SALES} insert into sales select 2, date '2026-03-01' + n, 7654321
            from generate_series(0, 39) n;
            insert into daily select shop_id, day, 1234567 from sales""",
        {"table": "daily", "query": DAILY["query"], "action": "report", "every": "1h"},
    )
    await shop("sweep", code=1)
    daemon = await cli.daemon()
    await tab.open(home(daemon), width=1000)
    await tab.until_text("shop_id=2, day=2026-03-01", "wrong in cents", "last sweep found 40")
    assert "scanner audit --source daily" in await tab.evaluate(FIRST)
    await assert_usable(tab)

    await tab.evaluate("document.querySelector('.concern a').click()")
    await tab.until_text("day=2026-03-10", "Findings per sweep")
    assert await tab.evaluate("location.search") == "?profile=shop&source=daily"
    await assert_usable(tab)
    assert await tab.complaints() == []
    assert await daemon.answers("/?profile=shop&source=other", 404)

    showing = await cli.daemon(http_show_values="true")
    await until_words(showing, "/", "cents is 1234567 and should be 7654321")
    for each, shown in ((daemon, False), (showing, True)):
        for path in ("/", "/?source=daily", "/status"):
            _, body = await each.get(path)
            assert "2026-03-01" in body
            assert ("1234567" in body, "7654321" in body) == (shown, shown)
        assert json.loads(body)["findings"][0]["key"] == {"shop_id": "2", "day": "2026-03-01"}


async def test_rows_of_every_kind_of_source(db, cli):
    shop = Shop(db, cli)
    await shop.open(
        f"""{LIKES} {SALES} insert into posts values (1, 0, 'secret');
            insert into likes values (5, 987654); insert into sales values (2, '2026-03-01', 5);
            create table totals as select 0 as n;
            create table places (id integer primary key, list integer, place integer);
            insert into places values (4, 1, 7)""",
        DAILY | {"action": "report"},
        {"table": "totals", "columns": {"n": "select count(*) from posts"}, "action": "report"},
        {
            "table": "places",
            "query": "select id, list, rank() over (partition by list) place from places",
            "together": "list",
            "action": "report",
        },
        references=[{"name": "parents", "table": "likes", "column": "post_id", "to": "posts"}],
        rules=[{"name": "titled", "table": "posts", "require": "title <> 'secret'"}],
        owners={"table": "posts"},
        sources=[
            {
                "name": "by_hand",
                "table": "posts",
                "check": "select id owner, title detail from page",
            }
        ],
    )
    await shop("sweep", code=1)
    for values in (False, True):
        daemon = await cli.daemon(http_show_values=values)
        await until_words(daemon, "/?source=daily", "day=2026-03-01 the row is missing")
        await until_words(daemon, "/?source=totals", "the row ", "For the whole list")
        await until_words(daemon, "/?source=places", "id=4 ", "For the whole list")
        await until_words(daemon, "/?source=parents", "id=5 no parent for post_id")
        await until_words(daemon, "/?source=titled", "id=1 wrong")
        await until_words(daemon, "/?source=by_hand", "id=1 wrong")
        assert ("secret" in (await daemon.get("/?source=by_hand"))[1]) == values


async def test_rows_are_read_only_while_someone_looks_and_no_request_waits(db, cli):
    shop = Shop(db, cli)
    # The formula waits for a lock that the test can take, and so shows when it is run.
    gated = "select 1 from (select pg_advisory_xact_lock_shared(posts.id * 0)) gate"
    await shop.open(liked(3, "id = 2"), REPORTED | {"columns": {"likes_count": gated}})
    await shop("sweep", code=1)
    gate = await shop.hold("select pg_advisory_xact_lock(0)")
    waiting = "select from pg_locks where locktype = 'advisory' and objid = 0 and not granted"
    daemon = await cli.daemon(lock_timeout="5s")
    await daemon.until_metric("scanner_reported_owners", 1)
    assert not await db.fetch(waiting)

    pages = await asyncio.gather(*(daemon.get("/") for _ in range(5)))
    assert all("Some of the owners: 2" in words(body) for _, body in pages)
    assert len(await until(lambda: db.fetch(waiting))) == 1
    await until_words(daemon, "/", "Their rows could not be read")
    assert not await db.fetch(waiting)
    await gate.execute("rollback")


async def test_the_one_wrong_entry_of_thirty_comes_first(db, cli, tab):
    shop = Shop(db, cli)
    tables = "".join(
        f"create table t{n} (id integer primary key, n integer);"
        f"insert into t{n} values (1, {int(n in (1, 2, 3, 4, 23))});"
        for n in range(1, 31)
    )
    entries = [{"table": f"t{n}", "columns": {"n": "0"}, "every": "1h"} for n in range(1, 31)]
    entries[22]["action"] = "report"
    await shop.open(tables, *entries)
    await shop("sweep", code=1)
    await tab.open(home(await cli.daemon()), width=375)
    text = await tab.until_text("1 thing needs a person", "the drift in t23, ")
    assert re.search(r"\bt\d+", text)[0] == "t23"
    assert re.match(r"t23\s+wrong", await tab.evaluate(FIRST))
    assert await tab.evaluate("document.documentElement.scrollHeight") < 2 * 800


async def test_the_worst_profile_and_the_worst_tenants_come_first(db, cli, tab):
    estate = Estate(db, cli)
    await estate.add(*(f"t_{n:02}" for n in range(50)), wrong=())
    await db.execute(
        f"""{LIKES} update t_07.posts set likes_count = 9 where id = 1;
        update t_41.posts set likes_count = 9"""
    )
    folder = cli.folder / "profiles"
    folder.mkdir()
    estate.declare(COUNT, name="a_clean").rename(folder / "a.toml")
    estate.declare(REPORTED, schemas="t_*").rename(folder / "b.toml")
    cli.use(profile=folder)
    await cli("install")
    await cli("sweep", code=1)
    daemon = await cli.daemon()
    await tab.open(home(daemon), width=1000)
    text = await tab.until_text("2 things need a person", "id=3", "--source posts --schema t_41")
    assert text.index("t_41") < text.index("t_07") < text.index("No.") < text.index("a_clean")
    text = await until_words(daemon, "/?profile=shop&source=posts", "over 50 tenants")
    assert "Tenants, worst first t_41 wrong" in text
    await until_words(
        daemon, "/?profile=shop&source=posts&schema=t_07", "id=1 wrong in likes_count"
    )


async def test_a_tenants_blown_fuse_is_not_a_sweep(db, cli, tab):
    estate = Estate(db, cli)
    await estate.add("t_a", "t_b")
    await db.execute("insert into t_b.posts select generate_series(4, 40), 9")
    await estate.start(CAREFUL | {"settle": "200ms"})
    await estate("sweep", code=1)
    await tab.open(home(await cli.daemon()), width=375)
    await unfold(tab)
    text = await tab.until_text("The fuse has blown", "tenant t_b")
    assert not re.search(r"sweeping|s left|`", text)
    codes = await tab.evaluate("[...document.querySelectorAll('code')].map(c => c.innerText)")
    assert "scanner resume --source posts --schema t_b" in codes


async def test_outages_show_in_view_with_the_true_age(own_server, cli, tab):
    async def notice(title, least_age):
        async def shown():
            text = await tab.evaluate(IN_VIEW)
            age = re.search(r"This page is (\d+)s old", text)
            return title in text and age and int(age[1]) >= least_age and int(age[1])

        return await until(shown)

    async with Databases(own_server) as databases:
        shop = Shop(await databases.create(), cli)
        await shop.open(liked(3), COUNT)
        await shop("sweep")
        daemon = await cli.daemon()
        await tab.open(home(daemon), width=375, height=400)
        await unfold(tab)
        await tab.until_text("Yes.")
        await tab.evaluate(
            "getSelection().selectAllChildren(document.querySelector('summary b'));scrollTo(0, 500)"
        )
        own_server.stop()
        age = await notice("The database is down.", 1)
        assert "Yes." not in await tab.text()
        assert await tab.serious_faults() == {}
        await daemon.stop()
        await notice("The scanner is not answering.", age + 2)
        assert await tab.evaluate("getSelection().toString()") == "posts"
        assert await tab.evaluate("scrollY") > 300
        tone = "getComputedStyle(document.querySelector('{}')).color".format
        assert await tab.evaluate(tone(".badge.right")) == await tab.evaluate(tone(".quiet"))
        await assert_usable(tab)
        own_server.start()


async def test_the_reader_keeps_focus_selection_folds_and_place(db, cli, tab):
    shop = Shop(db, cli)
    await shop.open(
        liked(9, "id = 2") + "create table tags (id integer primary key, n integer)",
        REPORTED,
        {"table": "tags", "columns": {"n": "0"}, "action": "report", "every": "200ms"},
    )
    await shop("sweep", code=1)
    await tab.open(home(await cli.daemon()), width=375, height=400)
    await tab.until_text("id=2")
    for key in ("Tab", "Tab", "Tab"):  # the link, the command and its button
        await tab.press(key)
    await tab.evaluate("addEventListener('copy', () => window.copied = `${getSelection()}`)")
    await tab.press("Enter")
    assert await tab.evaluate("window.copied") == "scanner audit --source posts"

    await tab.evaluate("""
        window.fold = document.querySelector('[data-key=posts] summary');
        fold.focus(); fold.scrollIntoView({block: 'center'})""")
    await tab.press("Enter")
    await tab.evaluate("""{
        const name = fold.querySelector('b').firstChild;
        getSelection().setBaseAndExtent(name, 1, name, 4);
    }""")
    reader = """[document.activeElement === fold, fold.parentNode.open, `${getSelection()}`,
        getSelection().anchorOffset, fold.getBoundingClientRect().top]"""
    *before, top = await tab.evaluate(reader)
    assert before == [True, True, "ost", 1]

    # A worse entry appears above, and overtakes this one in the list too. Then it goes again.
    for change, sign in (
        ("insert into tags select generate_series(1, 9), 1", "2 things need"),
        ("delete from tags", "1 thing needs"),
    ):
        await db.execute(change)
        await tab.until_text(sign)
        assert await tab.evaluate(reader) == [*before, pytest.approx(top, abs=2)]
    assert await tab.complaints() == []


async def test_a_webhook_that_refuses_connections_shows_its_error(scanner, forum, tab):
    url = f"http://127.0.0.1:{free_port()}/"
    forum.profile(repair={"queue": "webhook", "url": url, "secret_env": "KEY"}, rollover=None)
    await forum.add_members([1], broken=[1])
    daemon = await scanner.daemon(env={"KEY": "whsec_" + "A" * 32})
    await tab.open(home(daemon), width=375)
    await tab.until_text("could not be delivered.")
    (job, *_) = (await scanner("status", "--json")).json["profiles"][0]["outbox"]["some"]
    assert job["last_error"] in await tab.evaluate("concerns.innerText")
    assert not await tab.evaluate("document.querySelector('.answers .busy')")


async def test_a_notice_that_cannot_be_sent_needs_a_person(db, cli):
    await Shop(db, cli).open(liked(3, "id = 2"), COUNT | {"action": "report"})
    daemon = await cli.daemon(notify_url=f"json://127.0.0.1:{free_port()}/")

    async def shown():
        page = (await daemon.get("/"))[1]
        return "1 notice could not be sent" in page and "scanner notify --test" in page

    await until(shown)


@pytest.mark.parametrize(
    ("keys", "sentence"),
    [
        ({}, "That takes watch and causes."),
        ({"watch": {"likes": "post_id"}}, "That takes causes = true."),
        ({"watch": {"likes": "post_id"}, "causes": True}, "It may be older than the watch"),
    ],
    ids=["neither", "watch", "both"],
)
async def test_drift_with_no_cause_gets_a_true_sentence(db, cli, keys, sentence):
    shop = Shop(db, cli)
    await shop.open(liked(3, "id = 2"), COUNT | keys)
    await shop("sweep")
    await until_words(await cli.daemon(), "/", f"the drift in posts. {sentence}")


async def test_a_read_only_database_is_not_called_stale(db, cli):
    shop = Shop(db, cli)
    await shop.open(liked(3), COUNT)
    daemon = await cli.daemon()
    await db.execute(f"alter database {db.name} set default_transaction_read_only = on")
    await db.execute(
        "select pg_terminate_backend(pid) from pg_stat_activity"
        " where datname = current_database() and pid <> pg_backend_pid()"
    )
    text = await until_words(daemon, "/", "The database is read-only.", "Nothing is checked while")
    assert not re.search("stale|out of date|no longer be true", text)


async def test_odd_keys_are_told_apart(db, cli, tab):
    shop = Shop(db, cli)
    await shop.open(
        """create table words (word text primary key, n integer);
        insert into words (word) values (''), ('NULL'), ('שלום'), (repeat('x', 300))""",
        {"table": "words", "columns": {"n": "1"}, "action": "report", "every": "1h"},
    )
    await shop("sweep", code=1)
    await tab.open(home(await cli.daemon(http_show_values=True)) + "?source=words", width=375)
    await tab.until_text(
        "word=empty",
        'word="NULL"',
        "n is NULL and should be 1",
        "word=שלום right to left",
        "x… cut from 300 characters",
        "x… cut short",
    )
    assert await tab.evaluate("document.documentElement.scrollWidth") <= 375
