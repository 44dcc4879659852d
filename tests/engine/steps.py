"""Running one page at a time, on a frozen clock, and stopping one in the middle."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from tests.support.lanes import retry_page, source_page
from tests.support.waiting import until

NOW = datetime(2030, 1, 1, tzinfo=UTC)
GATE = "select pg_advisory_xact_lock(7)"
WAITING = (
    "select pid from pg_stat_activity"
    " where datname = current_database() and wait_event = 'advisory'"
)


def after(**interval):
    return NOW + timedelta(**interval)


async def visit(engine, size=50, now=NOW, only=None):
    sizes = dict.fromkeys([only] if only else engine.binding.profile.source_names, size)
    return await source_page(engine.database, engine.binding, sizes, now)


async def retry(engine, now, size=25):
    return await retry_page(engine.database, engine.binding, size, now)


def outcomes(page):
    assert page.error is None
    return {int(d.request.owner): d.outcome.value for d in page.deliveries}


async def add_retries(forum, ids, reason="drift", key="earlier", due=NOW):
    await forum.db.execute(
        "insert into scanner.retries (profile, owner_id, reason, request_key, next_attempt_at)"
        " select 'forum', unnest($1::integer[]), $2, $3, $4",
        *(list(ids), reason, key, due),
    )


@asynccontextmanager
async def stopped_at_gate(forum, page):
    """Run the block while the page waits in `GATE`. Its engine needs a long lock timeout."""
    keeper = await forum.hold(GATE)
    task = asyncio.create_task(page)
    try:
        await until(lambda: task.done() or forum.db.fetchval(WAITING))
        assert not task.done(), task.result()
        yield task
    finally:
        await keeper.execute("rollback")
        await task
