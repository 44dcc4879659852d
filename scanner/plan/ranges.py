"""Conditions on a key's columns, written so that an index in the key's order can serve them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scanner.db.sql import Sql

# A key's columns as text. A bound may have only the first few.
Fields = Sequence[str | None]
_VALUE, _VALUES = Sql.of("cast(:value::text as "), Sql.of("cast(:value::text[] as ")
_TEXTS = Sql.of(":value::text[]")
_MOST_PROBES = 10_000
# No value, since text has no NUL. It makes a statement that is only planned, for `watch = true`,
# and whose plan shows this setting wherever it goes by the owner.
SOME_OWNER, OWNER_SETTING = "\0", "scanner.some_owner"


@dataclass(frozen=True)
class Term:
    """One column of a key, in the order of its index."""

    sql: str
    type: str
    nullable: bool = False
    descending: bool = False
    nulls_first: bool = False

    @property
    def direction(self) -> str:
        """As ORDER BY writes it, leaving out what is the default."""
        if self.descending:
            return " desc" if self.nulls_first else " desc nulls last"
        return " nulls first" if self.nulls_first else ""

    def reversed(self) -> "Term":
        return replace(self, descending=not self.descending, nulls_first=not self.nulls_first)

    def value(self, text: str | None) -> Sql:
        return Sql.concat(_VALUE.bind(value=text), self.type, ")")

    def compared(self, operator: str, text: str) -> Sql:
        """`operator` is as for a column that ascends."""
        if self.descending:
            operator = operator.translate(str.maketrans("<>", "><"))
        return Sql.concat(self.sql, f" {operator} ", self.value(text))

    def equal(self, text: str | None) -> Sql | str:
        return f"{self.sql} is null" if text is None else self.compared("=", text)

    def past(self, text: str | None) -> list[Sql | str]:
        """The stretches of the index that come after this value."""
        if text is None:
            return [f"{self.sql} is not null"] if self.nulls_first else []
        stretches: list[Sql | str] = [self.compared(">", text)]
        if self.nullable and not self.nulls_first:
            stretches.append(f"{self.sql} is null")
        return stretches

    def among(self, texts: Sequence[str | None], *, opaque: bool) -> Sql:
        """An `opaque` list is hidden from the planner, which then probes an index for each."""
        if SOME_OWNER in texts:
            unknown = f"cast(current_setting('{OWNER_SETTING}', true) as {self.type})"
            return Sql.concat("(", self.sql, " = ", unknown, ")")
        values = Sql.concat(
            _VALUES.bind(value=[t for t in texts if t is not None]), self.type, "[])"
        )
        # Times are parsed anew for every row, unless the list is a subquery.
        if opaque or self.type.startswith(("date", "time")):
            values = Sql.concat("(select ", values, f")::{self.type}[]")
        nulls = f" or {self.sql} is null" if None in texts else ""
        return Sql.concat("(", self.sql, " = any (", values, f"){nulls})")


def is_plain(terms: Sequence[Term]) -> bool:
    """Whether a row comparison follows the key's order."""
    return not any(term.nullable or term.descending for term in terms)


def every(conditions: Sequence[Sql | str]) -> Sql:
    return Sql.join(" and ", conditions or ["true"])


def stretches_after(terms: Sequence[Term], fields: Fields) -> list[Sql]:
    """The keys after this one, as conditions that are each one stretch of the index."""
    equal = [term.equal(text) for term, text in zip(terms, fields, strict=False)]
    return [
        every([*equal[:n], past]) for n, text in enumerate(fields) for past in terms[n].past(text)
    ]


def after(terms: Sequence[Term], fields: Fields) -> Sql:
    if is_plain(terms):
        return _rows(terms, ">", fields)
    return _either(stretches_after(terms, fields))


def stretches_until(terms: Sequence[Term], fields: Fields) -> list[Sql]:
    """As `stretches_after`, for the keys up to and with this one."""
    equal = every([term.equal(text) for term, text in zip(terms, fields, strict=False)])
    return [*stretches_after([term.reversed() for term in terms], fields), equal]


def until(terms: Sequence[Term], fields: Fields) -> Sql:
    if is_plain(terms):
        return _rows(terms, "<=", fields)
    return _either(stretches_until(terms, fields))


def between(terms: Sequence[Term], low: Fields, high: Fields) -> Sql:
    """After `low`, up to and with `high`. An empty bound leaves that end open."""
    conditions: list[Sql | str] = []
    # Within one tenant of (tenant, id), a row comparison would read to the end of the tenant.
    while len(low) > 1 and len(high) > 1 and low[0] == high[0]:
        conditions.append(terms[0].equal(low[0]))
        terms, low, high = terms[1:], low[1:], high[1:]
    if low:
        conditions.append(after(terms, low))
    if high:
        conditions.append(until(terms, high))
    if terms and (len(terms) > 1 or not is_plain(terms)):
        # The planner can neither estimate nor always use those two, so it gets a plain range too.
        first = terms[0]
        start = low[0] if low else None
        end = high[0] if high else None
        if start is not None and (not first.nullable or first.nulls_first or end is not None):
            conditions.append(first.compared(">=", start))
        if end is not None and (not first.nullable or not first.nulls_first or start is not None):
            conditions.append(first.compared("<=", end))
    return every(conditions)


def around(terms: Sequence[Term], keys: Sequence[Fields], *, opaque: bool) -> Sql:
    """These keys, and perhaps others: each column is matched apart, which GROUP BY lets through."""
    conditions, probes = [], 1
    for n, term in enumerate(terms):
        texts = list({key[n] for key in keys})
        if (probes := probes * len(texts)) > _MOST_PROBES + 4 * len(keys):
            break
        conditions.append(term.among(texts, opaque=opaque))
    return every(conditions)


def exactly(terms: Sequence[Term], keys: Sequence[Fields], *, opaque: bool) -> Sql:
    """The rows that equal one of these keys, however their values are spelt."""
    near = around(terms, keys, opaque=opaque)
    if len(terms) == 1:
        return near
    # Arrays take NULLs as equal, and can be hashed.
    ours = ", ".join(f"array[cast({term.sql} as {term.type})]" for term in terms)
    theirs = ", ".join(f"array[cast(t{n} as {term.type})]" for n, term in enumerate(terms))
    lists = (_TEXTS.bind(value=[key[n] for key in keys]) for n in range(len(terms)))
    names = ", ".join(f"t{n}" for n in range(len(terms)))
    listed = Sql.concat("unnest(", Sql.join(", ", lists), f") scanner_listed ({names})")
    return Sql.concat(near, f" and (({ours}) in (select {theirs} from ", listed, ")) is true")


def _rows(terms: Sequence[Term], operator: str, fields: Fields) -> Sql:
    pairs = list(zip(terms, fields, strict=False))
    values = Sql.join(", ", (term.value(text) for term, text in pairs))
    return Sql.concat(f"({', '.join(term.sql for term, _ in pairs)}) {operator} (", values, ")")


def _either(conditions: Sequence[Sql]) -> Sql:
    return Sql.concat("(", Sql.join(" or ", conditions or ["false"]), ")")
