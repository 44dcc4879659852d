"""What names suggest. They propose relations and break ties, and never decide a formula."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache

import inflection

from scanner.discover.sample import Sample
from scanner.discover.spelling import split
from scanner.plan.tables import Column

_DERIVED = {
    *("count", "cnt", "counter", "num", "total", "subtotal", "sum", "balance"),
    *("avg", "average", "mean", "latest", "last", "cached", "has"),
}
COUNTING = {"count", "cnt", "counter", "num", "number", "nb", "total"}
_RESULTS = {"calculated", "computed", "final", "effective", "discounted", "adjusted"}
_FILLER = {"id", "at", "on", "is", "of", "by", "to", "the"}
_ORDERS = {
    *("time", "timestamp", "ts", "date", "unix", "at", "created", "updated", "modified", "posted"),
    *("version", "revision", "sequence", "seq", "position", "ordering", "order", "sort", "index"),
    *("idx", "pos", "ordinal"),
}
OF_ANY_TIME = {"time", "date", "timestamp", "ts", "unix"}
_BIRTHS = {"created", "creation", "create", "inserted", "added"}
_STAMPS = {"updated", "update", "modified", "changed", "touched", "write", "mtime"}
_WINDOW = re.compile(
    r"window|recent|period|rolling|trailing|daily|hour|day|week|month|quarter|year|[mqy]td|\d[dhw]"
)
_ARCHIVE = re.compile("hist|archive|audit|backup|deleted|snapshot|(aud|bak|old)[0-9]*$")
BESIDE = {
    *("agg", "aggregate", "stat", "statistic", "summary", "count", "counter", "total", "meta"),
    *("metadata", "sync", "cache", "index", "json", "data", "extra", "detail", "setting"),
}
_LOGS = {"log", "audit", "activity", "history", "changelog", "event", "notification"}
_NO_WORD = re.compile("v[0-9]+|tbl")  # as in `users_v2`
_MEASURES = {
    *_DERIVED,
    *("quantity", "qty", "unit", "amount", "price", "cent", "weight", "size", "length"),
    *("position", "pos", "sort", "ordering"),
} - {"last", "latest", "cached", "has"}
REMAINDERS = {
    *("due", "outstanding", "remaining", "left", "unpaid", "owed", "owing", "available"),
    *("free", "spare", "unused"),
}
_QUANTITIES, _PRICES = {"quantity", "qty", "unit", "hour"}, ("price", "cost", "rate", "weight")
_GRADES = {"rating", "star", "score", "grade"}
_SETTINGS = {"require", "allow", "can", "enable", "disable", "show", "use"}


@cache
def words(name: str) -> tuple[str, ...]:
    """In lower case and the singular: `BlogPeople` and `blog_person` have the same words."""
    parts = re.findall(r"[^\W_]+", inflection.underscore(name))
    parts[1:] = [part for part in parts[1:] if not _NO_WORD.fullmatch(part)]
    return tuple(_singular(word) for part in parts for word in split(part))


@cache
def _singular(word: str) -> str:
    as_it_is = (len(word) <= 3 and word != "men") or word.endswith("ous")
    return word if as_it_is else inflection.singularize(word)


def is_reference(column: str) -> bool:
    name = words(column)
    return name[:1] == ("id",) or name[-1:] in (("id",), ("uid",), ("uuid",), ("guid",))


def looks_derived(column: str) -> bool:
    return bool(_DERIVED.intersection(words(column)))


def says_a_count(column: str) -> bool:
    return not COUNTING.isdisjoint(words(column))


def says_result(column: str) -> bool:
    return not _RESULTS.isdisjoint(words(column))


def is_a_setting(flag: str) -> bool:
    return "".join(words(flag)[:1]) in _SETTINGS


def is_a_cause(flag: str, filter_words: Iterable[str]) -> bool:
    """Whether it reads as a setting or a state, from which some sort of child would follow."""
    state = words(flag)[:1] == ("is",) and not {*words(flag)[1:]} & {*filter_words}
    return state or is_a_setting(flag)


def is_a_total(column: str) -> bool:
    return "total" in words(column)


def own_words(sample: Sample, column: Column) -> set[str]:
    """Those that say what a column holds: not `id` or `at`, nor what its table's all begin with."""
    name = words(column.name)
    if _has_its_tables_prefix(sample, column):
        name = name[1:]
    return {word for word in name if word[1:]} - _FILLER


@lru_cache(maxsize=4096)
def _has_its_tables_prefix(sample: Sample, column: Column) -> bool:
    name = words(column.name)
    firsts = Counter(words(other)[:1] for other in sample.table.columns)
    return bool(name[1:]) and firsts[name[:1]] > max(2, 0.6 * firsts.total())


def says_order(column: str) -> bool:
    """Whether a number reads as a time or a place in a sequence."""
    return bool(_ORDERS.intersection(words(column)))


def says_a_time(column: str) -> bool:
    """Whether a number reads as a moment, as `closed_unix` and `lastpostat` do."""
    return not OF_ANY_TIME.isdisjoint(words(column)) or words(column)[-1:] == ("at",)


def says_a_window(column: str) -> bool:
    """Whether a number may be of some recent time, as `rides_30d` and `monthly_spend` are."""
    return bool(_WINDOW.search(column.lower()))


def is_a_stamp(column: str) -> bool:
    """Whether it says when its row was saved. Rows that are saved together are stamped together."""
    who = "by" in words(column) or is_reference(column)
    return not (who or _STAMPS.isdisjoint(words(column)))


def is_a_birth(sample: Sample, column: Column) -> bool:
    """Whether it says when its row was made, which many other rows may then have been too."""
    name = own_words(sample, column) - OF_ANY_TIME
    return bool(name) and name <= _BIRTHS and "by" not in words(column.name)


@lru_cache(maxsize=4096)
def are_archive_and_source(one: Sample, other: Sample) -> bool:
    """As `jobs_history` and `jobs` are, either way round. Their namesakes are only snapshots."""
    source, archive = sorted((one, other), key=lambda sample: len(sample.bare))
    rest = _added_to(source, archive)
    shared = source.table.columns.keys() & archive.table.columns.keys()
    return bool(_ARCHIVE.match(rest)) and len(shared) > 0.6 * len(source.table.columns)


def is_an_archive(table: Sample) -> bool:
    name = words(table.bare)
    return bool(name[1:] and _ARCHIVE.match(name[-1]))


def is_a_log(table: Sample) -> bool:
    return not _LOGS.isdisjoint(words(table.bare)[-1:])


@lru_cache(maxsize=4096)
def is_a_side_table(side: Sample, main: Sample) -> bool:
    """By their names, as `host_stats` and `hoststatus` are of `hosts`."""
    return _added_to(main, side) in {*BESIDE, "status", "state", "search"}


def _added_to(short: Sample, long: Sample) -> str:
    """What stands around the short name in the long one. Nothing if it is not in there."""
    before, inside, after = "".join(words(long.bare)).partition("".join(words(short.bare)) or " ")
    return before + after if inside else ""


def is_a_measure(name: Iterable[str]) -> bool:
    """Of a number's words: whether it says how much or where, so that one value is no sort."""
    return not _MEASURES.isdisjoint(name)


def is_a_grade(name: Iterable[str]) -> bool:
    """One value of such a number may be counted, and hardly ever all values but one."""
    return not _GRADES.isdisjoint(name)


def is_quantity_and_price(one: Iterable[str], other: Iterable[str]) -> bool:
    """Of two numbers' words."""
    return not _QUANTITIES.isdisjoint(one) and any(word.endswith(_PRICES) for word in other)
