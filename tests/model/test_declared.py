"""A declared counter loses no increment, and one written by an engine broken on purpose does."""

import asyncio
import random
import re

import pytest

from scanner.db import transaction
from scanner.store import rechecks
from tests.model.declared import FORMS, ONLY_DECLARED, WRITING, Counting, CountingWorld
from tests.model.machine import explore, replay
from tests.support.waiting import until

# With MODEL_SEARCH=1 the broken engines below get the same examples, to show that these are enough.
EXAMPLES = 25


@pytest.mark.parametrize("form", FORMS)
def test_no_increment_finding_or_journal_entry_is_lost_in_any_order_of_events(blocking_forum, form):
    explore(CountingWorld(*blocking_forum, form), Counting, max_examples=EXAMPLES)


def rewrite(patch, pattern, replacement):
    fetch = transaction.Connection.fetch

    def rewritten(connection, text, arguments):
        return fetch(connection, re.sub(pattern, replacement, text), arguments)

    patch.setattr(transaction.Connection, "fetch", rewritten)


def take_no_lock(patch):
    rewrite(patch, "for no key update skip locked", "")


def take_no_lock_and_write_by_key(patch):
    """The write names each row by its `ctid`, which most often hides a row that has changed."""
    take_no_lock(patch)
    rewrite(patch, "ctid = scanner_ctid", "id = scanner_k0")


def drop_the_journal_entry(patch):
    rewrite(patch, r"from scanner_written where not", "from scanner_written where false and")


def drop_the_recheck_of_a_busy_row(patch):
    file = rechecks.file

    def without_busy(page, heading, filed, *delay):
        file(page, heading, [r for r in filed if r.error != rechecks.BUSY], *delay)

    patch.setattr(rechecks, "file", without_busy)


COMPLAINTS = {
    take_no_lock: "lost increment|waited for a writer|held up by a neighbour",
    drop_the_journal_entry: "write without a journal entry",
    drop_the_recheck_of_a_busy_row: "lost finding",
}
TROUBLE = ("begin_with_trouble", set(), 7)


@pytest.mark.parametrize("mutate", COMPLAINTS)
def test_the_machine_notices_a_broken_write(blocking_forum, monkeypatch, mutate):
    """A mutation that no longer applies draws no complaint, and so fails this test."""
    world = CountingWorld(*blocking_forum, "columns")
    mutate(monkeypatch)
    with pytest.raises(AssertionError, match=f"^({COMPLAINTS[mutate]})"):
        replay(world, Counting, [TROUBLE, ("page", "source", 9)], or_search=EXAMPLES)


def test_the_machine_notices_a_lost_increment(blocking_forum, monkeypatch):
    class Patient(Counting):
        """It would otherwise complain first that the page waits for its writers."""

        def check_no_wait(self, result, passed_over):
            pass

    world = CountingWorld(*blocking_forum, "columns")
    take_no_lock_and_write_by_key(monkeypatch)
    steps = [TROUBLE, ("post_in_the_middle_of_a_page", "source", 9, WRITING)]
    with pytest.raises(AssertionError, match=r"^lost increment"):
        replay(world, Patient, steps, or_search=EXAMPLES)


# The row is locked by now, so each post that can be seen has had its increment.
LEDGER = """
create table ledger (written integer, posts integer);
create function record() returns trigger language plpgsql as $$
begin
    insert into ledger select new.post_count, count(*) from posts where member_id = new.id;
    return null;
end $$;
create trigger record after update on members for each row
when (current_setting('scanner.repairing', true) = 'on') execute function record();
"""
POST = """
begin;
insert into posts (member_id) values ({0});
update members set post_count = post_count + 1 where id = {0};
select pg_sleep(0.002);
commit
"""


@pytest.mark.parametrize("locking", [True, False], ids=["with the lock", "without it"])
async def test_live_writers_lose_increments_only_without_the_lock(forum, db, monkeypatch, locking):
    await db.execute(LEDGER)
    await forum.add_members(range(6))
    formula = "select count(*) from posts where member_id = members.id"
    entry = {"table": "members", "columns": {"post_count": formula}}
    engine = await forum.engine(derived=[entry], **ONLY_DECLARED)
    if not locking:
        take_no_lock_and_write_by_key(monkeypatch)
    dice, posting = random.Random(1), True
    count = "select count(*), count(*) filter (where written <> posts) from ledger"

    async def post(connection):
        while posting:
            await connection.execute(POST.format(dice.randrange(6)))

    async def damage_and_mend():
        for member in range(6):
            await db.execute(
                "update members set post_count = post_count + 100 where id = $1", member
            )
        await engine.scan()
        written, lost = await db.fetchrow(count)
        return lost or (locking and written >= 150)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(3):
            tasks.create_task(post(await db.connect()))
        await until(damage_and_mend)
        posting = False
    written, lost = await db.fetchrow(count)
    assert bool(lost) != locking, f"{lost} of {written} writes lost an increment"
    assert await db.fetchval("select count(*) from scanner.journal") == written
