"""Reading one table's rows and their relatives, for the columns that are still open."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scanner.discover.compounds.building import Builder
from scanner.discover.compounds.confirming import confirmed
from scanner.discover.compounds.frames import Frames
from scanner.discover.compounds.promise import promise
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import FEW_VALUES, term_kind
from scanner.discover.compounds.ways import ways
from scanner.discover.compounds.windows import moving_times
from scanner.discover.found import Found
from scanner.discover.names import says_a_window
from scanner.discover.paths import Path
from scanner.discover.ranking import Evidence, Verdict
from scanner.discover.reading import Unreadable
from scanner.discover.sample import Row
from scanner.discover.shapes.subject import Subject
from scanner.discover.walk import Walk
from scanner.plan.tables import Column

_ROWS, _FEWEST_ROWS, _OF_A_RARE_COLUMN, _OF_THE_WRONG = 160, 60, 24, 10
_MOST_CHILDREN, _MOST_OF_A_PATH = 1500, 2400  # of one row, and of all but the fewest rows
_MOST_HISTORIES, _MOST_OF_A_HISTORY = 3, 20_000


@dataclass
class Inquiry:
    """What the first look has left open in one table."""

    subject: Subject
    paths: Sequence[Path]  # that it followed
    walk_of: Callable[[Path], Walk]
    unexplained: list[Column] = field(default_factory=list)
    # Columns whose formula differs in some rows, with those rows if they are known.
    inexact: dict[Column, Collection[Row]] = field(default_factory=dict)
    promising: set[Path] = field(default_factory=set)  # some formula along each nearly fits
    contested: set[Path] = field(default_factory=set)  # those of sure formulas, counts and sums

    def add(self, column: Column, values: Sequence[Found], evidence: Sequence[Evidence]) -> None:
        """`values` are the column's formulas so far."""
        sample = self.subject.sample
        constant = column in sample.counts and len(sample.counts[column]) < 2
        a_type = any(link.tag and link.tag[0] == column for link in self.subject.links.up[sample])
        if (
            constant
            or a_type
            or not term_kind(column)
            or any(v.keys or v.only_checked for v in values)
        ):
            return
        if not values or values[0].doubts:
            self.unexplained.append(column)
            fitting = [e for e in evidence if e.verdict is not Verdict.REFUTED and e.agreed > 1]
            fitting = [e for e in fitting if all(hop.link.named for hop in e.guess.path.hops)]
            nearest = sorted(fitting, key=lambda each: (len(each.wrong), each.guess.rank))[:2]
            self.promising.update(each.guess.path for each in nearest)
        if values and (value := values[0]).differed:
            self.inexact[column] = value.wrong
            if value.guess:
                self.promising.add(value.guess.path)
            if value.guess and not value.doubts:
                self.contested.add(value.guess.path)
            elif value.guess and value.guess.adds_up:
                self.contested.update(self._direct_ways(value.guess.path))

    def _direct_ways(self, path: Path) -> list[Path]:
        """To the same rows. A detour may fit a count a little better, by leaving some rows out."""
        direct = (p for p in self.paths if p.down and not (p.hops[1:] or p.sideways))
        plain = (p for p in direct if self.subject.links.is_plain(p.last.link))
        return [p for p in plain if p.last.sample is path.last.sample] or [path]


@dataclass
class SecondLook:
    values: list[Found] = field(default_factory=list)  # for each column, the likeliest first
    # For a sure formula: what the rows that differ from it have in common.
    marks: dict[Column, str] = field(default_factory=dict)


async def compounds(inquiry: Inquiry) -> SecondLook:
    subject, sample = inquiry.subject, inquiry.subject.sample
    sought = list(dict.fromkeys([*inquiry.unexplained, *inquiry.inexact]))
    if not sought:
        return SecondLook()
    paths = ways(sample, subject.links, inquiry.paths, sought, inquiry.promising, inquiry.contested)
    rows, walks = await _within_reach(inquiry, _rows(inquiry, sought), paths)
    found = await _built(inquiry, sought, rows, walks)
    explained = {value.column for value in found.values}
    if windowed := [c for c in inquiry.unexplained if _is_windowed(c) and c not in explained]:
        for walk in _long_histories(inquiry, windowed, walks):
            try:
                if few := await _few_rows(inquiry, walk, windowed):
                    found.values += (await _built(inquiry, windowed, few, [walk])).values
            except Unreadable as error:
                subject.skip(f"formulas with {walk.path.last.sample.table.name}", error)
    return found


def _is_windowed(column: Column) -> bool:
    return term_kind(column) == "number" and says_a_window(column.name)


def _long_histories(inquiry: Inquiry, sought: Sequence[Column], read: list[Walk]) -> list[Walk]:
    """Children that were too many to read, of which a window may hold only a few."""
    taken = {walk.path for walk in read}
    paths = [
        path
        for path in inquiry.paths
        if path.down and path.indexed and not (path.hops[1:] or path.period or path in taken)
        if _MOST_OF_A_PATH / _ROWS < path.reach <= _MOST_CHILDREN
    ]
    paths.sort(key=lambda path: -promise(path, sought))
    return list(map(inquiry.walk_of, paths[:_MOST_HISTORIES]))


async def _few_rows(inquiry: Inquiry, walk: Walk, sought: Sequence[Column]) -> list[Row]:
    """Those that hold something come first."""
    sample = inquiry.subject.sample
    rows = sorted(
        sample.rows, key=lambda row: not any(sample.values[c][sample.places[row]] for c in sought)
    )
    await walk.count(rows := rows[:_FEWEST_ROWS])
    rows = walk.within(rows, 2 * _MOST_CHILDREN)
    totals = np.cumsum([walk.children[row] for row in rows])
    return rows[: np.searchsorted(totals, _MOST_OF_A_HISTORY)]


async def _built(
    inquiry: Inquiry, sought: Sequence[Column], rows: list[Row], walks: Sequence[Walk]
) -> SecondLook:
    subject, sample = inquiry.subject, inquiry.subject.sample
    moving = await moving_times(subject.reader) if any(map(_is_windowed, sought)) else []
    frames = Frames(subject.reader, sample, subject.links, sought)
    rows, own = await frames.own(rows)
    read = []
    for walk in walks:
        try:
            read.append(await frames.along(walk, rows))
        except Unreadable as error:
            subject.skip(f"formulas with {walk.path.last.sample.table.name}", error)
    builder = Builder(own, [frame for frame in read if len(frame.owners)])
    found, columns = SecondLook(), {term.column: term for term in own if term.column}
    for column, term in columns.items():
        if column in sought and term.varies:
            contested = column not in inquiry.unexplained
            bounds = moving if _is_windowed(column) else []
            target = Target(sample, column, term, columns, contested, bounds)
            with np.errstate(all="ignore"):
                if contested:
                    wrong = np.array([row in inquiry.inexact[column] for row in rows], bool)
                    if wrong.any() and (mark := builder.common_mark(target, wrong)):
                        found.marks[column] = mark
                        # Cases would be fitted to the drift in a column of a few values.
                        target = replace(target, contested=target.is_few)
                built = builder.compounds(target)
            found.values += await confirmed(subject, target, built, inquiry.walk_of)
    return found


def _rows(inquiry: Inquiry, sought: Sequence[Column]) -> list[Row]:
    """The first of the sample, and those that show a rare value or speak against a formula."""
    sample, telling = inquiry.subject.sample, []
    for wrong in inquiry.inexact.values():
        telling += [row for row in sample.rows if row in wrong][:_OF_THE_WRONG]
    for column in (column for column in sought if column in sample.values):
        counts, held = sample.counts[column], sample.values[column]
        if len(counts) <= FEW_VALUES:
            telling += [sample.rows[held.index(value)] for value in counts]
        if sample.is_mostly_one(column):
            usual, pairs = sample.commonest(column), zip(sample.rows, held, strict=True)
            telling += [row for row, value in pairs if value != usual][:_OF_A_RARE_COLUMN]
    rows = dict.fromkeys([*sample.rows[:_FEWEST_ROWS], *telling, *sample.rows[:_ROWS]])
    return list(rows)[: 2 * _ROWS]


async def _within_reach(
    inquiry: Inquiry, rows: list[Row], paths: Sequence[Path]
) -> tuple[list[Row], list[Walk]]:
    """The rows whose relatives fit in memory. A path that would leave too few is not taken."""
    walks = []
    for walk in map(inquiry.walk_of, paths):
        try:
            await walk.count(rows)
        except Unreadable as error:
            inquiry.subject.skip(f"formulas with {walk.path.last.sample.table.name}", error)
            continue
        kept = walk.within(rows, _MOST_CHILDREN)
        totals = np.cumsum([walk.children[row] for row in kept])
        path = walk.path
        direct = path in inquiry.promising or not (path.hops[1:] or path.sideways)
        fewest = _FEWEST_ROWS if direct else _ROWS
        most = max(fewest, int(np.searchsorted(totals, _MOST_OF_A_PATH)))
        if 2 * len(kept) > len(rows) and totals[:most][-1] <= 3 * _MOST_OF_A_PATH:
            rows = kept[:most]
            walks.append(walk)
    return rows, walks
