"""The retry page: its order and cap, its backoff, and when it gives up."""

import pytest

from tests.engine.steps import NOW, add_retries, after, outcomes, retry, visit
from tests.support.forum import RAISE

pytestmark = pytest.mark.installed

DATA_ERROR = "select 1 / 0"
CONSTRAINT_ERROR = "insert into members values (null)"


async def test_due_rows_are_taken_oldest_first_and_then_by_owner(forum):
    engine = await forum.engine()
    await add_retries(forum, [1], due=after(microseconds=1))
    await add_retries(forum, [4, 2, 3])
    await add_retries(forum, [5], due=after(seconds=-1))
    assert [list(outcomes(await retry(engine, NOW, 2))) for _ in range(3)] == [[5, 2], [3, 4], []]
    assert list(await forum.retries()) == [1]


@pytest.mark.parametrize(("size", "taken"), [(3, 3), (500, 25)])
async def test_a_scan_call_takes_at_most_25_retries(forum, size, taken):
    engine = await forum.engine()
    await add_retries(forum, range(30))
    assert (await engine.scan(size, NOW))["retry"]["enqueued_count"] == taken
    assert len(await forum.retries()) == 30 - taken


async def test_a_newer_key_replaces_the_older_and_keeps_the_backoff(forum):
    await forum.add_members([1], broken=[1])
    await forum.fault([1])
    engine = await forum.engine()
    await visit(engine)
    await retry(engine, after(hours=1))
    before = dict((await forum.retries())[1])
    assert (before["attempts"], before["request_key"]) == (2, "drift:counts:0:start")
    await visit(engine, now=after(hours=2))
    (row,) = await forum.db.fetch("table scanner.retries")
    assert dict(row) == before | {"request_key": "drift:counts:1:start"}


async def test_each_reason_has_a_row_and_a_delivery_clears_only_its_own(forum):
    await forum.add_members([1], broken=[1])
    await forum.fault([1])
    engine = await forum.engine()
    await add_retries(forum, [1], "catalog")
    reasons = "select reason from scanner.retries order by 1"
    await visit(engine)
    assert await forum.db.column(reasons) == ["catalog", "drift"]
    await forum.db.execute("delete from faults")
    await visit(engine)
    assert await forum.db.column(reasons) == ["catalog"]


async def test_one_owners_reasons_share_a_page_and_drift_is_covered_by_the_others(forum):
    await forum.add_members([1])
    engine = await forum.engine()
    for reason in ("drift", "catalog", "manual"):
        await add_retries(forum, [1], reason, key=reason)
    assert (await retry(engine, NOW)).ok
    assert await forum.db.column("select reason from jobs order by 1") == ["catalog", "manual"]
    assert await forum.retries() == {}


async def test_a_retry_delivers_the_request_that_failed(forum):
    await forum.add_members([1], broken=[1])
    await forum.fault([1])
    engine = await forum.engine()
    await visit(engine)
    await forum.db.execute("delete from faults")
    await retry(engine, after(seconds=2))
    (job,) = await forum.db.fetch("select reason, request_key, metadata from jobs")
    assert tuple(job) == ("drift", "drift:counts:0:start", '{"source": "counts"}')


async def test_the_backoff_doubles_from_a_second_to_at_most_15_minutes(forum):
    await forum.add_members([1], broken=[1])
    await forum.fault([1])
    engine = await forum.engine()
    await visit(engine)
    now, waits = NOW, []
    for attempts in range(1, 15):
        row = (await forum.retries())[1]
        assert row["attempts"] == attempts
        waits.append((row["next_attempt_at"] - now).total_seconds())
        now = row["next_attempt_at"]
        await retry(engine, now)
    assert all(2**n <= wait < 2 ** (n + 1) for n, wait in enumerate(waits[:10]))
    assert all(600 <= wait <= 900 for wait in waits[10:])
    assert len(set(waits[10:])) > 1

    await forum.db.execute("update scanner.retries set attempts = 1000000")
    await retry(engine, after(days=1))
    assert (
        after(days=1) < (await forum.retries())[1]["next_attempt_at"] <= after(days=1, minutes=15)
    )


@pytest.mark.parametrize(
    ("fault", "kept"), [(DATA_ERROR, [1]), (CONSTRAINT_ERROR, [1]), (RAISE, [1, 2])]
)
async def test_only_a_gone_owner_with_a_data_or_constraint_error_is_given_up(forum, fault, kept):
    await forum.add_members([1, 2], broken=[1, 2])
    await forum.fault([1, 2], fault)
    engine = await forum.engine()
    await visit(engine)
    await forum.db.execute("delete from members where id = 2")
    page = await retry(engine, after(hours=1))
    assert list(await forum.retries()) == kept
    assert ["gave up on 2" in warning for warning in page.warnings] == [True] * (2 - len(kept))


@pytest.mark.parametrize("owners", [[1, 2], [2]])
async def test_a_gone_owner_is_not_given_up_for_an_error_that_it_did_not_cause(forum, owners):
    await forum.add_members([1])
    await forum.db.execute(
        "create function broken() returns trigger language plpgsql as 'begin perform 1 / 0; end';"
        "create trigger broken before insert on jobs execute function broken()"
    )
    engine = await forum.engine()
    await add_retries(forum, owners)
    assert outcomes(await retry(engine, NOW)) == dict.fromkeys(owners, "failed")
    assert list(await forum.retries()) == owners


async def test_a_failing_source_page_does_not_stop_the_retry_page(forum):
    await forum.add_members([1])
    engine = await forum.engine()
    await add_retries(forum, [1])
    await forum.db.execute("drop table posts")
    report = await engine.scan(now=NOW)
    assert (report["ok"], report["outcome"]) == (False, "failed")
    assert await forum.jobs() == [1]
