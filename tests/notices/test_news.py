"""What is news, and how it is gathered into one message."""

import asyncio
from datetime import UTC, datetime, timedelta

from scanner.daemon.monitor import Monitor
from scanner.daemon.notices import Notices
from scanner.observe.digest import digest
from scanner.observe.news import Seen, changes, seen_in
from scanner.observe.standing import standing_of
from scanner.observe.state import State
from scanner.observe.status import Cause, ProfileStatus
from scanner.runner.holds import Holds
from scanner.settings import Settings
from scanner.store import notices
from scanner.store.notices import Condition, News, Noted
from tests.standing.steps import RESTING, posts

NOW = datetime(2030, 1, 1, tzinfo=UTC)


async def test_a_source_that_flaps_makes_one_digest(shop, engines):
    await shop.open(posts(1), RESTING)
    database = (await engines.open(shop.db, shop.path)).database

    async def see(condition):
        async with database.transaction() as tx:
            now = (await notices.take_turn(tx, "shop")).now
            seen = [Seen("shop", "posts", Condition(condition), [])]
            noted = await notices.noted(tx, "shop")
            await notices.note(tx, list(changes(seen, now, noted, now)))
            news = await notices.take_news(tx, "shop", 0, 300)
        return digest("db", "shop", news).body if news else None

    async def five_minutes_pass():
        await shop.db.execute("update scanner.notices set told_at = told_at - interval '301s'")

    assert [await see(each) for each in ("between", "right")] == [None, None]
    assert (await see("wrong")).startswith("posts is wrong.")
    assert {await see(each) for each in ("right", "wrong", "between", "failing") * 3} == {None}
    await five_minutes_pass()
    assert (await see("right")).startswith("posts is right again.\nIt went wrong or failed 6 times")
    await five_minutes_pass()
    assert {await see(each) for each in ("right", "between", "right")} == {None}


def test_an_older_reading_does_not_undo_a_newer_one():
    seen = [Seen("shop", "posts", Condition.RIGHT, [])]
    noted, second = {("shop", "posts"): Noted(Condition.WRONG, NOW)}, timedelta(seconds=1)
    assert not list(changes(seen, NOW - second, noted, NOW + second))
    assert list(changes(seen, NOW + second, noted, NOW + second))


def test_trouble_that_is_over_has_its_reason_and_no_command():
    advice = ["Reason: drift", "Next: scanner audit"]
    body = digest("db", "shop", [News("shop", "posts", Condition.RIGHT, advice, 1, NOW)]).body
    assert "Reason: drift" in body and "scanner audit" not in body


async def test_news_does_not_wait_for_another_reading(shop, engines, hook):
    await shop.open(posts(1, "true"), RESTING | {"action": "report"})
    await shop("sweep", code=1)
    engine = await engines.open(shop.db, shop.path)
    settings, db = Settings(_env_file=None, notify_url=hook.url, notify_every=1), engine.database
    monitor = Monitor(db, [engine.binding], State(), Holds.of(settings, db))
    tasks = [asyncio.ensure_future(task()) for task in Notices(settings, db, monitor).tasks()]
    try:
        await monitor.check()
        assert "posts is wrong" in await hook.until(1)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def test_a_digest_is_short_however_much_has_happened():
    news = [
        News(f"shop@t_{tenant}", f"source_{n}", Condition.WRONG, ["Reason: drift"], 1, NOW)
        for tenant in range(1000)
        for n in range(30)
    ]
    message = digest("db", "shop", news)
    assert message.title == "shop in db: source_0 is wrong in 1,000 tenants, and 29 more changes"
    assert len(message.body) < 1800 and "more: see scanner status" in message.body


async def test_advice_names_the_cause_and_holds_no_key(shop):
    await shop.open(posts(1), RESTING)
    profile = ProfileStatus(**await shop.status())
    (source,) = profile.sources
    source.known.restless, source.never_still = 1, ["email=private"]
    statement = "update likes set post_id = ? /* route='/private' */"
    counts = {"changes": 9, "drifted": 9, "last_drift_at": None}
    source.causes = [Cause(statement=statement, application="private", role="private", **counts)]
    source.standing, source.standing_reason = standing_of(source, profile, 0)
    assert "private" in source.standing_reason
    (seen,) = seen_in(profile)
    assert seen.advice == [
        "Reason: 1 finding at every look, and never still enough to mend",
        "Likeliest cause: update likes set post_id = ?",
        "Next: scanner audit --source posts",
    ]


async def test_a_failure_has_its_code_wherever_the_error_gives_it(shop):
    await shop.open(posts(1), RESTING)
    profile = ProfileStatus(**await shop.status())
    profile.sources[0].last_error = 'column "private" does not exist (SQLSTATE 42703). Correct it.'
    (seen,) = seen_in(profile)
    assert seen.advice[:2] == [
        "Reason: its check fails with SQLSTATE 42703 (undefined column)",
        "Likeliest cause: a table, column or function that it uses has changed",
    ]
