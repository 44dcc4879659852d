"""scanner.waits: how late the application has been seen to be, and so how long findings settle."""

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.profile.sources import LONGEST_WAIT, Source
from scanner.store import journal
from scanner.store.page import Page

SQL = queries("waits")
TIMES = 4  # the wait, against the longest that the application has been late
_CLEARING = SQL["grow"].format(evidence=SQL["clearing"])
_LATEST = journal.newest("(select :written + 2000)")
_BOUNCES = SQL["grow"].format(evidence=SQL["bounces"].format(newest=_LATEST))
_MOST_COMPARED = 500  # writes of one page. More are a fill, which this would slow by a third


async def wait_of(tx: Transaction, profile: str, source: Source) -> float:
    if not source.learns:
        return source.wait
    return max(
        source.wait, await tx.value(SQL["learned"], profile=profile, source=source.name) or 0
    )


def learn(page: Page, source: str, took: float) -> None:
    """A finding has cleared by itself after this many seconds."""
    page.defer(_CLEARING, source=source, seconds=min(TIMES * took, LONGEST_WAIT))


def count_bounces(page: Page, source: Source, written: int) -> None:
    """Among the rows that this page has just written."""
    if written > _MOST_COMPARED:
        return
    page.defer(
        _BOUNCES,
        source=source.name,
        written=written,
        learns=source.learns,
        times=TIMES,
        longest=LONGEST_WAIT,
    )
