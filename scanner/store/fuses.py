"""scanner.fuses: what a careful source's fuse has accepted, counted, stopped and been allowed."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from scanner.db.sql import Sql, queries
from scanner.store.due_work import Asking
from scanner.store.page import Page

_ALL = queries("fuses")
SQL = {
    name: statement.format(pending=_ALL["pending"], to_sample=_ALL["to_sample"])
    for name, statement in _ALL.items()
}
SAMPLE_DUE = SQL["any_to_sample"]


class Stored(NamedTuple):
    """The fuse of one definition, with where the source's sweeps stand."""

    accepted: bool
    swept_at: datetime | None
    table_rows: int
    counted: int  # since the latest sweep began
    allowed_until: datetime | None  # a resume has allowed the findings that began by then
    allowed_sweep: int | None
    allowed_sweep_ended_at: datetime | None
    still_there: int
    sweep: int  # the one under way, or else the next
    under_way: bool
    examined: int  # by the latest sweep
    expected: int
    last_finished_at: datetime | None
    exists: bool

    @property
    def rows(self) -> int:
        """The size of the table, as well as that is known."""
        if self.under_way or not self.last_finished_at:
            return max(self.examined, self.expected, self.table_rows)
        return self.examined


class Allowed(NamedTuple):
    """What a resume has let through, and so no longer counts.

    A finding in a busy row can last for hours, and say something quite different by then. So it
    must also have had its present values in time.
    """

    until: datetime | None = None  # the findings that began by then
    sweep: int | None = None  # and those of the sweeps up to this one
    seen_by: datetime | None = None  # None while that sweep has not ended

    @property
    def values(self) -> dict[str, object]:
        return {"allowed_until": self.until, "allowed_sweep": self.sweep, "seen_by": self.seen_by}


class Crowd(NamedTuple):
    settled: int
    full_since: datetime | None  # with all that had begun by then, there would be too many


class Neighbour(NamedTuple):
    place: int
    settled: bool


class Sample(NamedTuple):
    source: str
    table_rows: int
    keys: Sequence[str] | None  # where the windows that are left begin; None until they are drawn
    rows: int
    findings: int


def _of(page: Page, source: str, name: str, **slots: Sql | str) -> Sql:
    definition = page.binding.profile.definitions[source]
    return SQL[name].format(**slots).bind(source=source, definition=definition)


async def read(page: Page, source: str) -> Stored:
    return Stored(*(await page.fetch(_of(page, source, "read")))[0])


def swept(page: Page, source: str, rows: int, accepted: bool) -> None:
    page.defer(_of(page, source, "swept"), rows=rows, accepted=accepted)


def want_sample(page: Page, source: str, rows: int) -> None:
    page.defer(_of(page, source, "want_sample"), rows=rows)


def save(page: Page, source: str, stored: Stored) -> None:
    page.defer(
        _of(page, source, "let_through"),
        accepted=stored.accepted,
        counted=stored.counted,
        sweep=stored.sweep if stored.under_way else stored.sweep - 1,
        still_there=stored.still_there,
    )


async def blow(page: Page, source: str, reason: str, allowed_sweep: int) -> None:
    await page.fetch(_of(page, source, "blow"), reason=reason, allowed_sweep=allowed_sweep)


def end_allowed_sweep(page: Page, source: str) -> None:
    page.defer(_of(page, source, "allowed_sweep_has_ended"), at=page.clock())


async def crowd(page: Page, source: str, allowed: Allowed, room: int, *, watched: bool) -> Crowd:
    """The stored findings, or the `watched` ones, against the room that is left for them."""
    statement = _of(page, source, "crowd", which=SQL["watched"] if watched else "true")
    return Crowd(*(await page.fetch(statement, room=room, **allowed.values))[0])


async def neighbours(
    page: Page, source: str, allowed: Allowed, stretches: Sequence[range], sweep: int
) -> list[Neighbour]:
    """The findings at these places: all that have settled, and those of sweeps up to this one."""
    rows = await page.fetch(
        _of(page, source, "neighbours"),
        lows=[stretch[0] for stretch in stretches],
        highs=[stretch[-1] for stretch in stretches],
        sweep=sweep,
        **allowed.values,
    )
    return [Neighbour(*row) for row in rows]


async def changes_waiting_since(page: Page, source: str) -> datetime | None:
    """When the oldest change was made that is still in the inbox."""
    since: datetime | None = (await page.fetch(SQL["changes_waiting_since"], source=source))[0][0]
    return since


async def next_sample(page: Page, asking: Asking) -> Sample | None:
    rows = await page.fetch(asking.into(SQL["next_sample"]))
    return Sample(*rows[0]) if rows else None


def save_sample(page: Page, sample: Sample, accepted: bool) -> None:
    page.defer(
        _of(page, sample.source, "save_sample"),
        keys=sample.keys,
        rows=sample.rows,
        findings=sample.findings,
        accepted=accepted,
    )
