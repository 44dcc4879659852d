"""The engine agrees with the model, and an engine broken on purpose does not."""

from dataclasses import replace

import pytest

from scanner.check.hand_written import HandWrittenCheck
from scanner.days import DAY
from scanner.db import transaction
from scanner.db.failures import Cancelled, TooSlow
from scanner.store import catalog, retries
from scanner.store.due_rows import DueRow
from scanner.store.requests import Outcome
from tests.model.machine import Scanning, explore, replay

# With MODEL_SEARCH=1 the broken engines below get the same examples, to show that these are enough.
EXAMPLES = 60


def test_nothing_is_lost_or_doubled_in_any_order_of_events(world):
    explore(world, max_examples=EXAMPLES)


def drop_the_retry_of_a_busy_owner(patch):
    store = retries.store

    def without_busy(page, deliveries, **options):
        kept = [d for d in deliveries if (d.outcome, d.request.reason) != (Outcome.BUSY, "drift")]
        return store(page, kept, **options)

    patch.setattr(retries, "store", without_busy)


def move_the_cursor_one_too_far(patch):
    examine = HandWrittenCheck.examine

    async def overshoot(*arguments, **options):
        seen = await examine(*arguments, **options)
        return replace(seen, last_key=str(int(seen.last_key) + 1)) if seen.more else seen

    patch.setattr(HandWrittenCheck, "examine", overshoot)


def delete_a_scope_that_changed_in_mid_pass(patch):
    save_pass = catalog.save_pass

    def finish_early(page, scope, walk, token, *position):
        if token is None:
            return catalog.finish(page, [scope])
        return save_pass(page, scope, walk, token, *position)

    patch.setattr(catalog, "save_pass", finish_early)


def let_a_running_job_cover(patch):
    fetch = transaction.Connection.fetch

    def any_job(connection, text, arguments):
        return fetch(connection, text.replace("where not started", ""), arguments)

    patch.setattr(transaction.Connection, "fetch", any_job)


def commit_a_cancelled_page(patch):
    fetch = transaction.Transaction.fetch

    async def mistake_for_a_timeout(tx, statement, /, **values):
        try:
            return await fetch(tx, statement, **values)
        except Cancelled as error:
            # A page recovers from a timeout, and then stores the failure or its progress.
            raise TooSlow(str(error)) from None

    patch.setattr(transaction.Transaction, "fetch", mistake_for_a_timeout)


def skip_every_other_day(patch):
    finish = DueRow.finish
    patch.setattr(DueRow, "finish", lambda row, day, zone: finish(row, day + DAY, zone))


COMPLAINTS = {
    drop_the_retry_of_a_busy_owner: "lost finding",
    move_the_cursor_one_too_far: "wrong page|lost finding",
    delete_a_scope_that_changed_in_mid_pass: "lost catalog change",
    let_a_running_job_cover: "lost finding",
    commit_a_cancelled_page: "aborted page wrote",
    skip_every_other_day: "missed rollover",
}
TROUBLE = ("found_the_forum", set(), 7, set(), 0)
STEPS = {
    drop_the_retry_of_a_busy_owner: [TROUBLE, ("source_page", 9)],
    move_the_cursor_one_too_far: [TROUBLE, ("source_page", 1), ("source_page", 9)],
    delete_a_scope_that_changed_in_mid_pass: [
        ("found_the_forum", set(), 7, set(), 2),
        ("catalog_page", 9),
    ],
    let_a_running_job_cover: [
        TROUBLE,
        ("source_page", 9),
        ("start_jobs", set()),
        ("damage", 8),
        ("source_page", 9),
    ],
    commit_a_cancelled_page: [TROUBLE, ("cancel_a_page_of_each_kind", 9, 1)],
    skip_every_other_day: [
        TROUBLE,
        ("rollover_page", 9),
        ("jump_clock", DAY, 1),
        ("rollover_page", 9),
    ],
}


@pytest.mark.parametrize("mutate", COMPLAINTS)
def test_the_machine_notices_a_broken_engine(world, monkeypatch, mutate):
    """A mutation that no longer applies draws no complaint, and so fails this test."""
    mutate(monkeypatch)
    with pytest.raises(AssertionError, match=f"^({COMPLAINTS[mutate]})"):
        replay(world, Scanning, STEPS[mutate], or_search=EXAMPLES)
