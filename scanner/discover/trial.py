"""Testing guesses on a sample. PostgreSQL computes them, many at once, for one path."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from asyncpg import Record

from scanner.discover.formulas import Filter, Guess, Measure
from scanner.discover.paths import Path
from scanner.discover.periods import Period
from scanner.discover.reading import Reader
from scanner.discover.readings import (
    Filters,
    Outcome,
    Readings,
    Seen,
    are_too_few_to_refute,
    as_seen,
    is_refuted,
    outcome_of,
    sameness,
    tolerance,
)
from scanner.discover.sample import SQL, Row, drawn, kind_of, stored
from scanner.discover.walk import MOST_CHILDREN, Walk
from scanner.plan.tables import Column

_ROWS_READ = 30_000  # about, for all the sampled rows of a path
_FEWEST_ROWS, _ENOUGH = 16, 24  # rows to follow at any cost; rows with children, for a first look
_FIRST_LOOK, _FIRST_LOOK_CHILDREN = 150, 1000
_SECOND_LOOK, _FEW_VALUES = 110, 12
_AMPLE = 400  # rows, if half of them have children
_FOR_EACH_COLUMN = 8
_MOST_MEASURES, _MOST_COLUMNS = 300, 12  # in one statement
_STEPS_IN_A_ROW = 20  # an aggregate's steps that cost as much as reading a row
_MOST_BOUNDS = 1200
_SCREENED, _TESTED = 12, 4  # how many guesses for one column get through each round
_MOST_WRONG = 0.5
_EMPTY = (None, 0)  # 0 also matches False


class Trial:
    def __init__(self, reader: Reader, path: Path) -> None:
        self._reader, self._path, self._alias = reader, path, path.start.table.alias
        self._rows = path.start.rows[: max(_FEWEST_ROWS, int(_ROWS_READ / max(path.reach, 1)))]
        self._pruned = False
        self.walk = Walk(reader, path)
        self._children, self._count = self.walk.children, self.walk.count

    async def possible(self, columns: Sequence[Column]) -> list[Column]:
        """Those that are mostly empty where the path leads to no row, as a derived one must be."""
        if not self._path.down:
            return list(columns)
        if self._path.period:
            await self._leave_out_the_pruned(self._path.period, columns)
        await self._count(self._rows[: _FIRST_LOOK if self._path.indexed else None])
        places = self._path.start.places
        bare = [places[row] for row in self._rows if self._children.get(row) == 0]
        if are_too_few_to_refute(len(bare), len(self._children)):
            return list(columns)
        del bare[_FIRST_LOOK:]
        values = self._path.start.values
        return [c for c in columns if _may_be(sum(values[c][n] in _EMPTY for n in bare), len(bare))]

    async def screen(
        self, measures: Sequence[Measure], filters: Sequence[Filter], bars: Mapping[Column, float]
    ) -> list[Guess]:
        """The guesses that a few rows do not rule out. Each round leaves the next fewer to try."""
        rows = await self._first_look({c: None for m in measures for c in m.targets})
        measures = await self._within_bounds(rows[:_FEWEST_ROWS], measures) if rows else []
        conditions: list[Filters] = [(), *((each,) for each in filters)]
        scored: dict[Column, list[tuple[int, Guess]]] = defaultdict(list)
        for first in range(0, len(measures), _MOST_MEASURES):
            some = measures[first : first + _MOST_MEASURES]
            columns = [column for measure in some for column in measure.targets]
            read = await self._read(rows, columns, [m.fetched for m in some], conditions)
            by_column = defaultdict(list)
            for measure in some if read.groups else ():
                for column in measure.targets:
                    by_column[column].append(measure)
            for column, its in by_column.items():
                scored[column] += self._promising(read, its, column, bars.get(column, 1))
        return [guess for each in scored.values() for guess in _leading(each, _SCREENED)]

    async def mending(self, guesses: Sequence[Guess], rows: Sequence[Row]) -> list[Guess]:
        """Those that fit some of these rows."""
        rows = self._fertile(rows)[:_ENOUGH]
        missed = await self.misses(guesses, rows)
        return [guess for guess in guesses if len(rows) - len(missed[guess]) >= 2]

    async def misses(self, guesses: Sequence[Guess], rows: Sequence[Row]) -> dict[Guess, set[Row]]:
        """Those of these rows that each gets wrong."""
        await self._count(rows)
        read = await self._read_for(guesses, self.walk.within(rows))
        return {guess: outcome_of(read, guess).wrong for guess in guesses}

    async def test(
        self, guesses: Sequence[Guess], bars: Mapping[Column, float]
    ) -> dict[Guess, list[Seen]]:
        """On the whole sample. The leading guesses come back, with the `empty` that the data shows.

        So does each of them without its last filter, which may have done nothing. `bars` are
        the shares of rows that a column's guess may get wrong, where a rival is known.
        """
        if not (guesses := await self._unrefuted(guesses)):
            return {}
        rows = self._rows[:_AMPLE]
        await self._count(rows)
        if len(self._fertile(rows)) < _AMPLE / 2:
            await self._count(rows := self._rows)
        rows = self.walk.within(rows)
        columns, seen = list(dict.fromkeys(guess.column for guess in guesses)), {}
        for first in range(0, len(columns), _MOST_COLUMNS):
            some = [g for g in guesses if g.column in columns[first : first + _MOST_COLUMNS]]
            simpler = {guess: replace(guess, filters=guess.filters[:-1]) for guess in some}
            read = await self._read_for([*some, *simpler.values()], rows)
            compare = cache(partial(outcome_of, read))
            scored: dict[Column, list[tuple[int, Guess]]] = defaultdict(list)
            for guess in some:
                wrong = len(compare(guess).wrong)
                if wrong <= bars.get(guess.column, _MOST_WRONG) * len(rows):
                    scored[guess.column].append((wrong, guess))
            leading = [guess for each in scored.values() for guess in _leading(each, _TESTED)]
            leading = [g for g in leading if not is_refuted(read, g, compare(g), 0.6)]
            plainer = [g for g in map(simpler.__getitem__, leading) if g not in leading]
            plainer = [g for g in plainer if not is_refuted(read, g, compare(g), 0.5)]
            for guess in dict.fromkeys([*leading, *plainer]):
                outcome = compare(guess)
                seen[self._as_shown(guess, outcome)] = as_seen(read, guess, outcome)
        return seen

    async def _unrefuted(self, guesses: Sequence[Guess]) -> list[Guess]:
        """A column of a few values fits many guesses in a few rows. Some more rule most out."""
        start = self._path.start
        lucky = [guess for guess in guesses if len(start.counts[guess.column]) <= _FEW_VALUES]
        if not lucky or len(self._rows) < 2 * _SECOND_LOOK:
            return list(guesses)
        await self._count(rows := self._rows[_FIRST_LOOK - _SECOND_LOOK : _FIRST_LOOK])
        read = await self._read_for(lucky, self.walk.within(rows))
        refuted = {
            guess for guess in lucky if is_refuted(read, guess, outcome_of(read, guess), 0.66)
        }
        return [guess for guess in guesses if guess not in refuted]

    async def measure(self, guesses: Sequence[Guess]) -> dict[Guess, list[Seen]]:
        """As `test`, for guesses that are to come back however badly they fit."""
        await self._count(rows := self._rows[:_AMPLE])
        rows = self.walk.within(rows)
        read, seen = await self._read_for(guesses, rows), {}
        for guess in guesses:
            outcome = outcome_of(read, guess)
            seen[self._as_shown(guess, outcome)] = as_seen(read, guess, outcome)
        return seen

    def _as_shown(self, guess: Guess, outcome: Outcome) -> Guess:
        alone = bool(outcome.alone)
        return replace(guess, empty=outcome.empty, own_if_alone=alone, pruned=self._pruned)

    async def _leave_out_the_pruned(self, period: Period, columns: Sequence[Column]) -> None:
        """A rollup often outlives its oldest rows. The first period with some may lack others."""
        start = self._path.start
        parts = zip(*(start.values[column] for column in period.columns), strict=True)
        starts = ("".join(str(part).zfill(2) for part in each) for each in parts)
        when = dict(zip(self._rows, starts, strict=False))
        oldest = sorted(self._rows, key=when.__getitem__)
        await self._count(oldest[:_FEWEST_ROWS])
        if not self._fertile(oldest[:_FEWEST_ROWS]):
            await self._count([*self._rows[:_FIRST_LOOK], *oldest[-_FEWEST_ROWS:]])
            if not (known := self._fertile(oldest)):
                return
            await self._count(oldest[: oldest.index(known[0])])
        first = next((when[row] for row in oldest if self._children.get(row)), "")
        older = [start.places[row] for row in oldest if when[row] < first]
        self._pruned = any(start.values[c][n] not in _EMPTY for c in columns for n in older)
        if self._pruned:
            self._rows = [row for row in self._rows if when[row] > first]

    async def _read_for(self, guesses: Sequence[Guess], rows: Sequence[Row]) -> Readings:
        columns = [*(guess.column for guess in guesses), *filter(kind_of, self._path.columns)]
        return await self._read(rows, columns, [s for guess in guesses for s in guess.tested], [()])

    async def _within_bounds(self, rows: list[Row], measures: Sequence[Measure]) -> list[Measure]:
        """Each with those of its columns that it could give, under one filter or another."""
        columns = [column for measure in measures for column in measure.targets]
        bounds = [measure.bounds for measure in measures][:_MOST_BOUNDS]
        read = await self._read(rows, columns, bounds, [()])
        records, kept = read.groups[()].values(), list(measures[_MOST_BOUNDS:])

        def fits(measure: Measure, column: Column) -> bool:
            held, given = read.places[stored(self._alias, column)], read.places[measure.bounds]
            same, filled = sameness(column, measure), [r for r in records if r[held] not in _EMPTY]
            inside = sum(measure.may_give(r[held], r[given] or [], same) for r in filled)
            return _may_be(inside, len(filled))

        for measure in measures[:_MOST_BOUNDS]:
            if targets := [column for column in measure.targets if fits(measure, column)]:
                kept.append(replace(measure, targets=targets))
        return kept

    def _promising(
        self, read: Readings, measures: Sequence[Measure], column: Column, bar: float
    ) -> Iterable[tuple[int, Guess]]:
        """Each with the number of rows that it gets wrong."""
        name = stored(self._alias, column)
        numbers = kind_of(column) == "number" and column not in self._path.start.beyond_floats
        held, place = read.array(name, numbers), read.places[name]
        usual, groups = self._path.start.commonest(column), list(read.groups.items())
        allowed = bar * len(read.rows)
        most = min(_MOST_WRONG * len(read.rows), allowed + 2 * math.sqrt(allowed)) + 2
        rare = held != (float(usual) if isinstance(usual, int) and numbers else usual)
        for measure in measures:
            given = read.array(measure.fetched, numbers)
            if numbers:
                share, half = tolerance(column, measure)
                with np.errstate(all="ignore"):  # infinity less infinity
                    same = (abs(held - given) < half + share * abs(given)) | (held == given)
            else:
                same = (held == given) & (given != None)  # noqa: E711
            hits = read.count(same)
            # A flag's rarer value may be the one that it has where there are no children.
            telling = measure.is_flag or read.count(same & rare) > 0
            if not (
                fitting := np.flatnonzero(
                    (3 * hits >= read.sizes) & (read.sizes - hits <= most) & telling
                ).tolist()
            ):
                continue
            filled = {row for row, r in read.rows.items() if r[place] not in measure.empties}
            for n in fitting:
                filters, group = groups[n]
                bare = filled - group.keys() if self._path.down or filters else ()
                wrong = len(group) - int(hits[n]) + len(bare)
                if wrong <= most:
                    guess = Guess(column, self._path, measure, filters)
                    yield from [] if guess.circular else [(wrong, guess)]

    async def _first_look(self, columns: Iterable[Column]) -> list[Row]:
        """Rows that have a few children, among them some of each column's rarer values."""
        start = self._path.start
        unusual = []
        for column in filter(start.is_mostly_one, columns):
            usual = start.commonest(column)
            held = start.values[column]
            unusual.append([r for r in self._rows if held[start.places[r]] != usual][:_ENOUGH])
        first = [*self._rows[:_FIRST_LOOK], *(row for rows in unusual for row in rows)]
        await self._count(first)
        if len(self._fertile(self._rows)) < _ENOUGH:
            await self._count(self._rows)
        if len(self._fertile(self._rows)) < _ENOUGH:
            await self._top_up()
        chosen = self._fertile(self._rows)[:_ENOUGH]
        chosen += [row for rows in unusual for row in self._fertile(rows)[:_FOR_EACH_COLUMN]]
        taken, children = [], 0
        for row in dict.fromkeys(chosen):
            taken.append(row)
            children += self._children[row]
            if children > 4 * _FIRST_LOOK_CHILDREN and len(taken) >= _FEWEST_ROWS:
                break
        return taken

    def _fertile(self, rows: Sequence[Row]) -> list[Row]:
        """Those that have children. One that has very many comes last, as it costs the most."""
        found = [row for row in rows if 0 < self._children.get(row, 0) <= MOST_CHILDREN]
        return sorted(found, key=lambda row: self._children[row] > _FIRST_LOOK_CHILDREN / 10)

    async def _top_up(self) -> None:
        """Where few rows have children, some children lead to more that do."""
        path, start = self._path, self._path.start
        if not (start.key and path.down) or len(self._rows) < len(start.rows) or start.whole:
            return
        statement = SQL["parents"].format(
            keys=", ".join(column.text() for column in start.key.columns),
            columns=", ".join(f"{self._alias}.{c.quoted}" for c in start.key.columns),
            tables=path.joining(f"{path.last.source} {drawn(path.last.sample.percent)}"),
            table=start.table.name,
            joined=path.joined,
            alias=self._alias,
        )
        found = await self._reader.once(lambda tx: tx.fetch(statement, most=10 * _FIRST_LOOK))
        parents = sorted(map(tuple, found), key=str)[:_FIRST_LOOK]
        self._rows = list(dict.fromkeys([*self._rows, *parents]))
        await self._count(self._rows)

    async def _read(
        self,
        rows: Sequence[Row],
        columns: Iterable[Column],
        computed: Iterable[str],
        conditions: Iterable[Filters],
    ) -> Readings:
        held = list(dict.fromkeys(stored(self._alias, column) for column in columns))
        measures, filters = list(dict.fromkeys(computed)), list(dict.fromkeys(conditions))
        read = Readings({sql: n for n, sql in enumerate([*held, *measures], 3)})
        statement = SQL["readings"].format(
            stored="".join(f", {sql}" for sql in held),
            measures="".join(f", {sql}" for sql in measures),
            filters=", ".join(" and ".join(f.sql for f in each) or "true" for each in filters),
            positions="".join(f", {n}" for n in range(4, 4 + len(held))),
        )

        effort = 1 + len(filters) * len(measures) / _STEPS_IN_A_ROW
        unseen = self._path.reach if self._path.period else 0
        found = await self.walk.fetch(
            statement, rows, lambda row: unseen + (3 + self._children[row]) * effort
        )
        groups: list[dict[Row, Record]] = [{} for _ in filters]
        for row, records in found.items():
            read.rows[row] = records[0]
            for record in records:
                if record[2]:
                    groups[record[1] - 1][row] = record
        read.groups.update(pair for pair in zip(filters, groups, strict=True) if pair[1])
        return read


def _leading(scored: Sequence[tuple[int, Guess]], most: int) -> list[Guess]:
    """Of one column's guesses, each with its wrong rows: the likeliest of those near the best."""
    fewest = min((wrong for wrong, _ in scored), default=0)
    near = [pair for pair in scored if pair[0] <= fewest + math.sqrt(fewest) / 2]
    best = sorted(near, key=lambda pair: (pair[0], pair[1].rank))[:most]
    # One that the name spells out goes on too, since a few rows may have let it down.
    named = (guess for _, guess in scored if guess.adds_up and guess.is_spelt_out)
    likeliest = sorted(named, key=lambda guess: guess.rank)[:1]
    return list(dict.fromkeys([*(guess for _, guess in best), *likeliest]))


def _may_be(agreeing: int, rows: int) -> bool:
    """Whether so few could agree with a true formula. It errs towards yes."""
    return agreeing >= rows / 2 - 2
