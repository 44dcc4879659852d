"""What was found, as a profile. Values that come by one path share an entry, in the faster form."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from scanner.discover.account import Discovery
from scanner.discover.formulas import Guess
from scanner.discover.found import Found
from scanner.discover.paths import Path
from scanner.discover.sample import Sample
from scanner.discover.templates import plain_name, render
from scanner.plan.tables import Column


@dataclass
class Entry:
    key: list[Column] | None  # of the query form of a path
    values: list[Found]
    name: str = ""

    @property
    def sample(self) -> Sample:
        return self.values[0].sample

    @property
    def rule(self) -> str | None:
        """For a column that no entry could write: what a rule requires of it."""
        value = self.values[0]
        if self.sample.can_write(value.column) and not value.only_checked:
            return None
        return f"{value.column.quoted} is not distinct from ({value.formula})::{value.column.type}"

    @property
    def guesses(self) -> list[Guess]:
        return [value.guess for value in self.values if value.guess]

    @property
    def path(self) -> Path | None:
        return self.guesses[0].path if self.guesses else None

    @property
    def stated_key(self) -> list[Column]:
        """Nothing, if the entry's default is right or it has a `key` of its own."""
        table, usual = self.sample.table, self.sample.key
        if not usual or "key" in self.values[0].keys:
            return []
        key = self.key or usual.columns
        return [] if key == usual.columns and table.indexes[0].primary else key

    @property
    def query(self) -> str:
        guesses = self.guesses
        path, first = guesses[0].path, guesses[0].path.hops[0]
        keys = dict(zip(path.columns, map(first.of, first.columns), strict=True))
        if period := path.period:
            keys |= period.keys(path.last.of(period.moment))
        shared = guesses[0].condition if len({g.condition for g in guesses}) == 1 else ""
        listed = [f"{sql} as {column.quoted}" for column, sql in keys.items()]
        listed += [
            f"{guess.aggregate('' if shared else guess.condition)} as {guess.column.quoted}"
            for guess in guesses
        ]
        where = " and ".join(filter(None, [*first.tagged(""), shared, _parent_is_there(path)]))
        lines = ["select " + ",\n    ".join(listed), f"from {path.tables}"]
        if where:
            lines.append(f"where {where}")
        return "\n".join([*lines, f"group by {', '.join(map(str, range(1, len(keys) + 1)))}"])

    @property
    def why_not_all(self) -> str:
        """A comment on its `where`."""
        if not self.path:
            return ""
        kept = "a period whose rows may be gone" if self.path.period else "a row with no parent"
        return f"  # {kept} keeps its value"

    @property
    def owner(self) -> Column | None:
        """What a watch is best to go by, unless that is the default."""
        if not (self.path and self.path.columns and self.sample.key):
            return None
        first = (self.key or self.sample.key.columns)[0]
        return None if self.path.columns[0] == first else self.path.columns[0]


def profile_text(found: Discovery, name: str) -> str:
    entries = _entries(found.claims)
    return render("profile.toml.j2", found=found, entries=entries, name=plain_name(name))


def _entries(values: Sequence[Found]) -> list[Entry]:
    """An entry stands where its last value does, so below all that its values are built on."""
    groups: dict[object, Entry] = {}
    for value in values:
        guess = value.guess
        key = _query_key(guess) if guess and value.sample.can_write(value.column) else None
        shared = (guess.path, bool(key), value.where) if guess and not value.doubts else value
        entry = groups.pop(shared, None) or Entry(key, [])
        entry.values.append(value)
        groups[shared] = entry
    entries = list(groups.values())
    tables, taken = Counter(entry.sample.bare for entry in entries), Counter[str]()
    for entry in entries:
        name = entry.sample.bare
        if tables[name] > 1:
            name += f"_{entry.values[0].column.name}"
        name = plain_name(name)[:58]
        taken[name] += 1
        entry.name = f"{name}-{taken[name]}" if taken[name] > 1 else name
    return entries


def _parent_is_there(path: Path) -> str:
    """A side table rightly has no row for the children of a parent that is gone.

    If it still has one, that is compared as any other is, or it would be set to nothing.
    """
    first = path.hops[0]
    if first.link.declared or not path.beside_a_parent:
        return ""
    tests = []
    for table, columns in ((first.link.parent, first.link.referenced), (path.start, path.columns)):
        pairs = zip(columns, first.columns, strict=True)
        same = " and ".join(f"its.{theirs.quoted} = {first.of(ours)}" for theirs, ours in pairs)
        tests.append(f"exists (select from {table.table.name} its where {same})")
    return f"({' or '.join(tests)})"


def _query_key(guess: Guess) -> list[Column] | None:
    """The key for the query form, if that would do and would be faster.

    One GROUP BY over a range of keys beats a subquery for each row, unless the subquery can stop
    at its first row or crosses a join. With no index it scans once for a page, not once for a row.
    Only the query form sees a side table's missing rows.
    """
    path = guess.path
    by_rows = guess.measure.direct or len(path.hops) > 1
    if not path.down or path.casts or guess.pruned:
        return None
    if path.indexed and by_rows and not path.of_a_summary:
        return None
    columns = {*path.columns, *(path.period.columns if path.period else ())}
    for index in path.start.table.whole_keys:
        key = [path.start.table.column(name) for name in index.columns if name]
        if {*key} == columns and all(column.not_null for column in key):
            # A range of days reaches no index of the children.
            return key if key[0] in path.columns or not path.indexed else None
    return None
