"""Counts over an array of keys: of the rows that list a key, and of the rows that a list names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from scanner.discover.filters import filters
from scanner.discover.formulas import Filter
from scanner.discover.found import Found
from scanner.discover.links import Link
from scanner.discover.names import words
from scanner.discover.paths import Hop, Path
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.sample import ROWS, Sample, is_whole, stored
from scanner.discover.shapes.fit import Fit
from scanner.discover.shapes.subject import SQL, Subject, computed
from scanner.plan.tables import Column

_MOST_ELEMENTS, _MOST_COUNTED, _MOST_FILTERS = 2000, 2000, 40
_ROWS_BY_INDEX, _FEWEST_ROWS = 200, 30
_MOST_COMPARISONS = 600_000  # of a key with an array, where there is no index
_MOST_TIES = 6

# What each table's arrays hold is read once, however many tables it is compared with.
_ELEMENTS: WeakKeyDictionary[Sample, dict[Column, set[str]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Tie:
    holder: Sample
    array: Column
    listed: Sample
    key: Column


async def array_counts(subject: Subject) -> list[Found]:
    sample, found = subject.sample, []
    targets = [column for column in subject.numbers if is_whole(column)]
    others = [other for other in subject.samples.values() if other.rows] if targets else []
    ways = [(tie, True) for other in others for tie in _ties(other, sample)]
    ways += [(tie, False) for other in others for tie in _ties(sample, other)]
    tried = 0
    for tie, down in ways:
        try:
            if tried < _MOST_TIES and await _holds_its_keys(subject.reader, tie):
                tried += 1
                found += await _counts(subject, tie, down, targets)
        except Unreadable as error:
            subject.skip(f"counts over {tie.holder.label(tie.array)}", error)
    return found


def _ties(holder: Sample, listed: Sample) -> Iterator[_Tie]:
    """Small numbers are the keys of every table, so those also need a name that says which."""
    for array in (column for column in holder.table.columns.values() if column.is_array):
        for key in listed.values:
            if key.category != array.category or not listed.is_unique((key,)):
                continue
            if key.category not in "NSU" or (key.category == "N" and not is_whole(key)):
                continue
            if key.category == "U" and not array.type.startswith(key.type):
                continue
            if (
                not is_whole(key)
                or _mentions([array], listed)
                or _mentions([*listed.values], holder)
            ):
                yield _Tie(holder, array, listed, key)


def _mentions(columns: Sequence[Column], sample: Sample) -> bool:
    return any({*words(sample.bare)[-1:]} & {*words(column.name)} for column in columns)


async def _holds_its_keys(reader: Reader, tie: _Tie) -> bool:
    known = _ELEMENTS.setdefault(tie.holder, {})
    if tie.array not in known:
        beside = SQL["elements"].format(array=f"{tie.holder.table.alias}.{tie.array.quoted}")
        beside = beside.bind(most_elements=_MOST_ELEMENTS)
        try:
            records = await computed(reader, tie.holder, ["scanner_element::text"], beside)
        except Unreadable:
            known[tie.array] = set()  # said once, and not again for each table
            raise
        known[tie.array] = {record[0] for record in records}
    elements = known[tie.array]
    met = len(elements.intersection(map(str, tie.listed.values[tie.key])))
    due = len(elements) * len(tie.listed.rows) / tie.listed.size
    return met >= due / 3 and (met > 0 or (0 < due < 3 and _mentions([tie.array], tie.listed)))


async def _lookup(reader: Reader, tie: _Tie, hop: Hop, alias: str) -> tuple[str, int, bool]:
    """What ties a row to those it counts, how many rows to try, and whether an index serves."""
    if not hop.down:
        return f"{hop.of(tie.key)} = any({alias}.{tie.array.quoted})", ROWS, True
    table, key = tie.holder.table.name, f"{alias}.{tie.key.quoted}"
    if await reader.once(
        lambda tx: tx.value(SQL["searchable"], table=table, column=tie.array.name)
    ):
        return f"{hop.of(tie.array)} @> array[{key}]::{tie.array.type}", _ROWS_BY_INDEX, True
    most = min(_ROWS_BY_INDEX, _MOST_COMPARISONS // tie.holder.size)
    if most < _FEWEST_ROWS:
        index = f"create index concurrently on {table} using gin ({tie.array.quoted})"
        raise Unreadable(f"it is large, and has no index for this: {index}")
    return f"{key} = any({hop.of(tie.array)})", most, False


async def _counts(subject: Subject, tie: _Tie, down: bool, targets: list[Column]) -> list[Found]:
    """`down` is from a key to the rows that list it."""
    sample, alias = subject.sample, subject.sample.table.alias
    far = tie.holder if down else tie.listed
    link = Link(tie.holder, (tie.array,), tie.listed, (tie.key,), False)
    hop = Hop(link, down, far.table.alias if far.table.alias != alias else "others")
    joined, most, indexed = await _lookup(subject.reader, tie, hop, alias)
    conditions: list[Filter | None] = [None, *filters(Path(sample, (), (hop,)))[:_MOST_FILTERS]]
    counts = [f"count(*) filter (where {each.sql})" if each else "count(*)" for each in conditions]
    beside = SQL["counted"].format(
        counts=", ".join(counts), source=hop.source, joined=joined, far=hop.alias
    )
    values = ["scanner_counts", *(stored(alias, column) for column in targets)]
    beside = beside.bind(most_counted=_MOST_COUNTED + 1)
    records = await computed(subject.reader, sample, values, beside, most, indexed)
    records = [record for record in records if record[0][0] <= _MOST_COUNTED]
    expected = list(zip(*(record[0] for record in records), strict=True))

    def formula(each: Filter | None) -> str:
        return f"select count(*) from {hop.source} where {joined}" + (
            f" and {each.sql}" if each else ""
        )

    found = []
    for n, column in enumerate(targets, 1):
        held, name = [record[n] for record in records], {*words(column.name)}
        fits = [
            (each, fit)
            for each, given in zip(conditions, expected, strict=False)
            if (fit := Fit(column, held, given)).convincing
            and not (each and each.reads == (sample, column))
        ]
        if not fits:
            continue
        fits.sort(
            key=lambda pair: (len(pair[1].wrong), bool(pair[0] and not name & {*pair[0].words}))
        )
        # A filter that gains a row or two on the plain count has only been lucky.
        plain = [p for p in fits if not p[0] and len(p[1].wrong) <= len(fits[0][1].wrong) + 2]
        best, fit = (plain or fits)[0]
        equal = [
            each for each, other in fits if best and each is not best and other.wrong == fit.wrong
        ]
        doubts = []
        if fit.wrong and not name & {"count", "num", "total", "cnt", *words(far.bare)[-1:]}:
            doubts.append("its name does not say so, and the rows that differ may be right")
        if best and any(each and each.reads != best.reads for each in equal):
            doubts.append("another formula fits the sample as well")
        reads = {(tie.holder, tie.array), (tie.listed, tie.key), *([best.reads] if best else [])}
        found.append(
            Found(
                sample,
                column,
                formula(best),
                sum(a and e > 0 for a, e in zip(fit.agrees, fit.expected, strict=True)),
                len(fit.wrong),
                len(held),
                fit.drifted,
                frozenset(reads),
                [formula(each) for each in equal[:3]],
                doubts,
            )
        )
    return found
