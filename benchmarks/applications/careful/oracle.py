"""Judges the scanner's writes, and what became of planted drift, from the witness's records."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum
from typing import NamedTuple

from benchmarks.applications.careful.witness import Cell, Census

# The journal has the time at which a write's statement arrived, and its snapshot is a little later.
_SLACK = timedelta(milliseconds=20)


class Request(NamedTuple):
    began: datetime
    ended: datetime
    saved: list[str]  # each row's table and id


class Write(NamedTuple):
    at: datetime
    cell: Cell
    before: str | None
    after: str | None


class Kind(Enum):
    PLANTED = "mended planted drift"
    OWN = "mended the application's own drift"
    AMENDS = "mended an earlier wrong write"
    LATE = "overtook a request that was about to save the row"
    SPOILT = "changed a right value, by a formula whose inputs had drifted"
    FALSE_CLAIM = "wrote what a false formula gives"
    UNLISTED = "changed a column that is not derived"

    @property
    def is_wrong(self) -> bool:
        return self not in (Kind.PLANTED, Kind.OWN, Kind.AMENDS)


class Fate(Enum):
    MENDED = "mended by the scanner"
    OVERWRITTEN = "computed again by the application first"
    LEFT = "left wrong"


@dataclass
class Oracle:
    """A census comes before the first write, and another after the last."""

    censuses: Sequence[Census]
    requests: Sequence[Request]
    writes: Sequence[Write]

    def kind_of(self, write: Write) -> Kind:
        """A write that cannot be shown to be right, while a request had its row, is wrong."""
        cell = write.cell
        if (cell.table, cell.column) not in {(c.table, c.column) for c in self.censuses[0].values}:
            return Kind.UNLISTED
        place = bisect(self.censuses, write.at, key=lambda census: census.at)
        last, following = self.censuses[place - 1], self.censuses[place]
        was, became = last.values.get(cell), following.values.get(cell)
        if any((cell, write.after) in c.false_claims.items() for c in (last, following)):
            return Kind.FALSE_CLAIM
        if was and was.is_wrong and was.stored == write.before:
            return self._origin(write, place)
        if self._is_saved(cell, write.at, write.at + _SLACK):
            return Kind.LATE
        untouched = not self._is_saved(cell, last.at, write.at)
        if was and untouched and was.right == write.before:
            return Kind.SPOILT
        if became and became.stored == write.after and became.right == write.before:
            return Kind.SPOILT
        return self._origin(write, place)

    def fates(self) -> dict[tuple[Cell, datetime], Fate]:
        return {
            (census.planted, census.at): self._fate(census.planted, place)
            for place, census in enumerate(self.censuses)
            if census.planted
        }

    def _fate(self, cell: Cell, place: int) -> Fate:
        planted_at = self.censuses[place].at
        for census in self.censuses[place:]:
            if not _is_wrong(census, cell):
                written = any(
                    write.cell == cell and planted_at - _SLACK <= write.at <= census.at
                    for write in self.writes
                )
                return Fate.MENDED if written else Fate.OVERWRITTEN
        return Fate.LEFT

    def _origin(self, write: Write, place: int) -> Kind:
        """Goes back through the censuses before this place, to the one that found it right."""
        since, planted = self.censuses[0].at, False
        for census in reversed(self.censuses[:place]):
            if not _is_wrong(census, write.cell):
                since = census.at
                break
            planted = planted or census.planted == write.cell
        earlier = [w for w in self.writes if w.cell == write.cell and since < w.at < write.at]
        if earlier and self.kind_of(earlier[-1]).is_wrong:
            return Kind.AMENDS
        return Kind.PLANTED if planted else Kind.OWN

    def _is_saved(self, cell: Cell, start: datetime, end: datetime) -> bool:
        """Whether a request that saved its row was under way at any time between these."""
        row = f"{cell.table} {cell.row}"
        return any(r.began <= end and r.ended >= start and row in r.saved for r in self.requests)


def _is_wrong(census: Census, cell: Cell) -> bool:
    return cell in census.values and census.values[cell].is_wrong
