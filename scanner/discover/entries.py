"""Claims as a profile: one entry for the values that come by the same path, in the faster form."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from scanner.discover.paths import Path
from scanner.discover.ranking import Claim
from scanner.discover.search import Discovery
from scanner.discover.templates import plain_name, render
from scanner.plan.tables import Column


@dataclass
class Entry:
    path: Path
    key: list[Column] | None  # of the query form
    claims: list[Claim]
    name: str = ""

    @property
    def stated_key(self) -> list[Column]:
        """Nothing, if the entry's default is right."""
        table, usual = self.path.start.table, self.path.start.key
        assert usual is not None
        key = self.key or usual.columns
        return [] if key == usual.columns and table.indexes[0].primary else key

    @property
    def query(self) -> str:
        path, first, guesses = self.path, self.path.hops[0], [c.guess for c in self.claims]
        keys = dict(zip(path.columns, map(first.of, first.columns), strict=True))
        if path.day:
            keys[path.day.column] = path.day.of(path.last)
        shared = guesses[0].condition if len({g.condition for g in guesses}) == 1 else ""
        listed = [f"{sql} as {column.quoted}" for column, sql in keys.items()]
        listed += [
            f"{guess.aggregate('' if shared else guess.condition)} as {guess.column.quoted}"
            for guess in guesses
        ]
        where = " and ".join(filter(None, [*first.tagged(""), shared]))
        lines = ["select " + ",\n    ".join(listed), f"from {path.tables}"]
        if where:
            lines.append(f"where {where}")
        return "\n".join([*lines, f"group by {', '.join(map(str, range(1, len(keys) + 1)))}"])

    @property
    def owner(self) -> Column | None:
        """What `watch` would go by, unless that is the default."""
        assert self.path.start.key is not None
        first = (self.key or self.path.start.key.columns)[0]
        return None if self.path.columns[0] == first else self.path.columns[0]

    @property
    def watch(self) -> dict[str, list[str]]:
        """A table that is two hops away has no column that holds the owner."""
        first, watched = self.path.hops[0], defaultdict(list)
        watched[first.sample.table.name].append(first.columns[0].quoted)
        watched[self.path.start.table.name].append(self.path.columns[0].quoted)
        return watched


def profile_text(found: Discovery, name: str) -> str:
    entries = _entries(found.claims)
    return render("profile.toml.j2", found=found, entries=entries, name=plain_name(name))


def _entries(claims: Sequence[Claim]) -> list[Entry]:
    """An entry stands where its last claim does, so below all that its values are built on."""
    groups: dict[tuple[Path, bool], Entry] = {}
    for claim in claims:
        path, key = claim.guess.path, _query_key(claim)
        entry = groups.pop((path, bool(key)), None) or Entry(path, key, [])
        entry.claims.append(claim)
        groups[path, bool(key)] = entry
    entries = list(groups.values())
    tables, taken = Counter(entry.path.start.bare for entry in entries), Counter[str]()
    for entry in entries:
        name = entry.path.start.bare
        if tables[name] > 1:
            name += f"_{entry.claims[0].guess.column.name}"
        name = plain_name(name)[:58]
        taken[name] += 1
        entry.name = f"{name}-{taken[name]}" if taken[name] > 1 else name
    return entries


def _query_key(claim: Claim) -> list[Column] | None:
    """The key for the query form, if that would do and would be faster.

    One GROUP BY over a range of keys beats a subquery for each row, unless the subquery can stop
    at its first row or crosses a join. With no index it scans once for a page, not once for a row.
    """
    path = claim.guess.path
    by_rows = claim.guess.measure.direct or len(path.hops) > 1
    if not path.down or (path.indexed and by_rows and not path.day):
        return None
    columns = {*path.columns, *([path.day.column] if path.day else [])}
    for index in path.start.table.whole_keys:
        key = [path.start.table.column(name) for name in index.columns if name]
        if {*key} == columns and all(column.not_null for column in key):
            # A range of days reaches no index of the children.
            return key if key[0] in path.columns else None
    return None
