"""Watching loses no change, and an engine broken on purpose does."""

import pytest
from hypothesis import Phase

from scanner.db.sql import Sql
from scanner.delivery import writes
from scanner.findings import looking
from scanner.store import inbox
from tests.model.machine import explore
from tests.model.watched import WatchedWorld, Watching

# The broken engines below get the same examples, which shows that these are enough.
EXAMPLES = 12


def test_no_change_is_lost_in_any_order_of_events(blocking_forum):
    explore(WatchedWorld(*blocking_forum), Watching, max_examples=EXAMPLES)


def clear_the_inbox_after_the_check(patch):
    attempt = looking._look
    clear = Sql.of("delete from scanner.inbox where owners <@ :checked::text[]")

    async def and_clear(page, heading, sweep, batch):
        result = await attempt(page, heading, sweep, batch)
        await page.fetch(clear, checked=[r.subject for r in batch if r.state != "verifying"])
        return result

    patch.setattr(looking, "_look", and_clear)


def read_the_inbox_from_a_watermark(patch):
    """The mark is kept in the page's transaction, so only a late commit can fall behind it."""
    take = inbox.take
    advance = Sql.of("insert into watermarks select unnest(:times::timestamptz[])")

    async def only_newer(page, *arguments):
        mark = await page.tx.value(Sql.of("select max(at) from watermarks"))
        taken = await take(page, *arguments)
        changes = [c for c in taken.changes if not mark or c.at >= mark]
        await page.fetch(advance, times=[change.at for change in changes])
        return taken._replace(changes=changes)

    patch.setattr(inbox, "take", only_newer)


def write_as_the_application(patch):
    patch.setattr(writes, "writer", lambda *_: "")


COMPLAINTS = {
    clear_the_inbox_after_the_check: "lost change",
    read_the_inbox_from_a_watermark: "lost change|endless inbox",
    write_as_the_application: "woke itself",
}


@pytest.mark.parametrize("mutate", COMPLAINTS)
def test_the_machine_notices_broken_watching(blocking_forum, monkeypatch, mutate):
    """A mutation that no longer applies draws no complaint, and so fails this test."""
    world = WatchedWorld(*blocking_forum)
    world.execute("create table watermarks (at timestamptz)")
    mutate(monkeypatch)
    with pytest.raises(AssertionError, match=f"^({COMPLAINTS[mutate]})"):
        explore(world, Watching, max_examples=EXAMPLES, phases=[Phase.generate])
