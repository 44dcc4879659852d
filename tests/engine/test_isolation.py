"""One bad owner never fails its neighbours."""

import asyncpg
import pytest

from tests.engine.steps import GATE, add_retries, after, outcomes, retry, stopped_at_gate, visit
from tests.support.forum import RAISE, REPAIR
from tests.support.timeouts import TIME_OUT, cancels_are_timeouts

pytestmark = pytest.mark.installed

DEFERRED = "create table notes (member_id integer references members initially deferred)"
NEXT_XID = "select pg_current_xact_id()::text::bigint"
COMMITTED = (
    "select count(*) from generate_series($1::bigint + 1, $2::bigint - 1) xid"
    " where pg_xact_status(xid::text::xid8) = 'committed'"
)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (RAISE, "no repair today"),
        (GATE, "55P03"),
        ("insert into notes values (-1)", "23503"),
        ("do 'begin raise sqlstate ''08006''; end'", "08006"),
    ],
    ids=["raises", "waits on a lock", "breaks a deferred constraint", "fakes a lost connection"],
)
async def test_bad_owners_become_retries_and_the_rest_are_delivered(forum, fault, error):
    await forum.add_members(range(8), broken=range(8))
    await forum.db.execute(DEFERRED)
    await forum.fault([0, 5], fault)
    await forum.hold(GATE)
    assert (await visit(await forum.engine())).finished_sweep
    assert await forum.jobs() == [1, 2, 3, 4, 6, 7]
    receipts = await forum.db.column("select owner_id::integer from scanner.requests order by 1")
    assert receipts == await forum.jobs()
    retries = await forum.retries()
    assert {n: error in row["last_error"] for n, row in retries.items()} == {0: True, 5: True}


async def test_constraints_stay_deferred_for_the_owners_after_a_split(forum):
    await forum.add_members(range(4), broken=range(4))
    await forum.db.execute(DEFERRED)
    await forum.fault([0])
    await forum.fault([1, 2, 3], "insert into notes values (-1); delete from notes")
    await visit(await forum.engine())
    assert await forum.jobs() == [1, 2, 3]


async def test_an_owner_whose_lock_raises_is_alone_in_failing(forum):
    await forum.add_members(range(4), broken=range(4))
    lock = "select owner from request where 1 / (owner - 2) is not null"
    page = await visit(await forum.engine(repair=REPAIR | {"lock": lock}))
    assert outcomes(page) == {0: "enqueued", 1: "enqueued", 2: "failed", 3: "enqueued"}


async def test_locks_survive_the_split(forum):
    await forum.add_members(range(4), broken=range(4))
    await forum.fault([0])
    await forum.fault([3], GATE)
    async with stopped_at_gate(forum, visit(await forum.engine(lock_timeout="30s"))):
        for member in range(4):
            with pytest.raises(asyncpg.LockNotAvailableError):
                await forum.db.execute(f"select from members where id = {member} for share nowait")
    assert await forum.jobs() == [1, 2, 3]


@pytest.mark.parametrize("slow", [0, 3])
async def test_a_slow_owner_ends_up_alone(forum, slow, monkeypatch):
    cancels_are_timeouts(monkeypatch)
    await forum.add_members(range(6), broken=range(6))
    await forum.fault([slow], f"select {TIME_OUT}")
    engine = await forum.engine()
    assert (await visit(engine)).finished_sweep
    assert list(await forum.retries()) == list(range(6))
    # The first page may spend all its time on the slow owner, who then backs off.
    for _ in range(2):
        await retry(engine, after(hours=1))
    assert await forum.jobs() == [n for n in range(6) if n != slow]
    (row,) = (await forum.retries()).values()
    assert (row["owner_id"], row["alone"], row["attempts"]) == (str(slow), True, 2)

    await forum.db.execute("update jobs set started = true")
    assert outcomes(await visit(engine)) == {
        n: "failed" if n == slow else "enqueued" for n in range(6)
    }
    assert "57014" in (await forum.retries())[slow]["last_error"]


@pytest.mark.parametrize("alone", [False, True], ids=["source page", "retries tried singly"])
async def test_many_failing_owners_leave_few_live_subtransactions(forum, alone):
    await forum.add_members(range(160), broken=range(160))
    await forum.fault(range(0, 160, 2))
    engine = await forum.engine()
    if alone:
        await add_retries(forum, range(160))
        await forum.db.execute("update scanner.retries set alone = true")
    before = await forum.db.fetchval(NEXT_XID)
    await (retry(engine, after(hours=1), 160) if alone else visit(engine, 160))
    # A subtransaction that wrote and was kept has a transaction ID, which commits with the page.
    assert 1 < await forum.db.fetchval(COMMITTED, before, await forum.db.fetchval(NEXT_XID)) < 64
    assert await forum.jobs() == list(range(1, 160, 2))
    assert list(await forum.retries()) == list(range(0, 160, 2))


async def test_a_repair_that_fails_for_everyone_is_not_split(forum):
    await forum.add_members(range(50), broken=range(50))
    await forum.db.execute("create sequence tries")
    steps = ["select nextval('tries')", "insert into absent select * from request"]
    await visit(await forum.engine(repair=REPAIR | {"sql": steps}))
    assert list(await forum.retries()) == list(range(50))
    assert await forum.db.fetchval("select last_value from tries") == 2


async def test_a_repair_that_cannot_take_an_empty_batch_is_still_split(forum):
    await forum.add_members(range(4), broken=range(4))
    await forum.fault([2])
    # With no requests `array_agg` gives null, which FOREACH refuses.
    await forum.db.execute(
        """
        create function enqueue(owners integer[]) returns void language plpgsql as $$
        declare member integer;
        begin
            foreach member in array owners loop
                insert into jobs (member_id) values (member);
            end loop;
        end $$
        """
    )
    repair = REPAIR | {"sql": "select enqueue(array_agg(owner)) from request"}
    await visit(await forum.engine(repair=repair))
    assert (await forum.jobs(), list(await forum.retries())) == ([0, 1, 3], [2])
