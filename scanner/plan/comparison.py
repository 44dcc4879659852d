"""The SQL that lays a declared entry's table beside what it should hold, for some of its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.plan import ranges
from scanner.plan.declared import SQL, Declared, Value
from scanner.plan.equality import INTEGERS, TEXTS, assigned, differs
from scanner.plan.keys import Key
from scanner.plan.ranges import Fields, Term
from scanner.plan.tables import Column
from scanner.profile.hook import Hook

_UUID = 2950


@dataclass(frozen=True)
class Rows:
    """Which rows to compare, as a condition on each side."""

    table: Sql
    query: Sql
    chosen: Sql | str = "true"  # narrows the findings, where those two let other rows through
    bounded: bool = False  # so the first key column is known not to be NULL


def json_of(columns: Iterable[tuple[Column, str]]) -> str:
    """SQL for an object that holds each expression as its column's exact text."""
    pairs = [(literal(column.name), column.text(value)) for column, value in columns]
    names, texts = (", ".join(pair[n] for pair in pairs) for n in (0, 1))
    return f"jsonb_object(array[{names}]::text[], array[{texts}]::text[])"


def term_like(key: Key, n: int, sql: str, type_oid: int | None) -> Term:
    """Another relation's column, compared as column n of the key is."""
    column, term = key.columns[n], key.terms[n]
    types = {column.type_oid, type_oid}
    # A cast would hide the other's index, so there is none where it changes nothing.
    if not (types <= INTEGERS or types <= TEXTS or (len(types) == 1 and column.category != "E")):
        sql = f"cast({sql} as {column.type})"
    if column.collation:
        sql = f"({sql} collate {key.collations[n] or column.collation})"
    return replace(term, sql=sql)


def _listed(columns: Iterable[Sql | str]) -> Sql:
    return Sql.concat(*(Sql.concat(", ", column) for column in columns))


def _holds(condition: Hook, n: int) -> Sql:
    """Whether a `same` or a `guard` is true of column n."""
    return SQL["holds"].format(
        condition=condition.condition(), stored=f"scanner_s{n}", expected=f"scanner_e{n}"
    )


class Comparison:
    def __init__(self, plan: Declared) -> None:
        self.plan, self.key, self.entry = plan, plan.key, plan.entry
        self.key_names = [f"scanner_k{n}" for n in range(len(plan.key.columns))]
        self.key_text = self.key.text(self.key_names)
        self.key_json = json_of(zip(self.key.columns, self.key_names, strict=True))
        # Rows are chosen by their span: the key, or else the group that they are in.
        self.span, letter = plan.span, "g" if plan.together else "k"
        self.span_names = [f"scanner_{letter}{n}" for n in range(len(self.span.columns))]
        self.span_text = self.span.text(self.span_names)
        self.span_json = json_of(zip(self.span.columns, self.span_names, strict=True))
        self.owner_text = plan.owner.text("scanner_owner") if plan.owner else "null::text"

    @cached_property
    def spelt_one_way(self) -> bool:
        """Whether the key is one column whose equal values have equal text."""
        return self.key.bare and self.key.columns[0].type_oid in (*INTEGERS, _UUID)

    def window(self, low: Fields, high: Fields) -> Rows:
        table, query = (ranges.between(terms, low, high) for terms in self._sides)
        by_key = bool(low or high) and not self.plan.together
        return Rows(table, query, bounded=by_key and not self.key.terms[0].nullable)

    def at_keys(self, keys: Sequence[str], *, indexed: bool) -> Rows:
        """The keys are those of groups, if the entry has them."""
        fields = [(key,) for key in keys] if self.span.bare else list(map(self.span.fields, keys))
        if self.plan.together:
            table, query = (ranges.exactly(terms, fields, opaque=indexed) for terms in self._sides)
            return Rows(table, query)
        table, query = (ranges.around(terms, fields, opaque=indexed) for terms in self._sides)
        exact = Sql.concat(self.key_text, Sql.of(" = any (:keys::text[])").bind(keys=keys))
        return Rows(table, query, "true" if self.spelt_one_way else exact)

    def of_owners(self, owners: Sequence[str], after: Fields, *, indexed: bool) -> Rows:
        owner, rest = self.plan.owner, self.window(after, [])
        if not owner:
            return rest
        if owner in self.span.columns:
            n = self.span.columns.index(owner)
            table, query = (terms[n].among(owners, opaque=indexed) for terms in self._sides)
            return Rows(ranges.every([table, rest.table]), ranges.every([query, rest.query]))
        owned = Term(f"{owner.quoted}::{owner.type}", owner.type).among(owners, opaque=False)
        if self.plan.together:  # all of each group in which an owner has a row
            table, query = (self._groups_of(owned, terms[0]) for terms in self._sides)
            return Rows(ranges.every([table, rest.table]), ranges.every([query, rest.query]))
        table = ranges.every([owned, rest.table])
        if not self.entry.query or not self.key.columns:
            return Rows(table, rest.query)
        # The query need not know the owner, so it is asked for the keys that the table has.
        keys = SQL["keys_of_owners"].format(table=self.key.table.name, table_rows=table)
        first = keys.format(term=self.query_terms[0].sql, column=self.key.terms[0].sql)
        return Rows(table, first, "scanner_stored")

    def _groups_of(self, owned: Sql, term: Term) -> Sql:
        groups = SQL["keys_of_owners"].format(
            term=term.sql,
            column=self.span.terms[0].sql,
            table=self.key.table.name,
            table_rows=owned,
        )
        return Sql.concat("(", groups, f" or {term.sql} is null)" if term.nullable else ")")

    def fill(self, statement: Sql, rows: Rows) -> Sql:
        # A group whose key is NULL, as GROUP BY gives, is no row of a table that has no such key.
        unsure = self.query_terms[rows.bounded :] + (self.span_terms if self.plan.together else [])
        keyed = [f"{term.sql} is not null" for term in unsure if not term.nullable]
        return statement.format(
            table=self.key.table.name,
            alias=self.key.table.alias,
            query=self.entry.query.subquery() if self.entry.query else "",
            table_rows=ranges.every([rows.table, *self.key.without_nulls]),
            query_rows=ranges.every([rows.query, *keyed]),
            chosen=rows.chosen,
        )

    @cached_property
    def query_terms(self) -> list[Term]:
        return self._as_the_query_has(self.key)

    @cached_property
    def span_terms(self) -> list[Term]:
        """As the query has them."""
        return self._as_the_query_has(self.span)

    def _as_the_query_has(self, key: Key) -> list[Term]:
        columns, types = enumerate(key.columns), self.plan.returned
        return [term_like(key, n, column.quoted, types.get(column.name)) for n, column in columns]

    @cached_property
    def detail(self) -> str:
        """SQL for a finding's key, and its stored and expected values, as JSON text."""
        stored = f"case when scanner_stored then {self.differing('scanner_s')} else '{{}}' end"
        expected = (
            f"case when scanner_kind <> 'extra' then {self.differing('scanner_e')} else '{{}}' end"
        )
        fields = f"'key', {self.key_json}, 'stored', {stored}, 'expected', {expected}"
        fields += f", 'group', {self.span_json}" if self.plan.together else ""
        return f"jsonb_build_object({fields})::text"

    @cached_property
    def fingerprint(self) -> str:
        """Two updates in flight can show the same values, but not the same version of the row."""
        if not self.entry.wait:
            return "null"
        return f"md5({self.detail}) || coalesce(' ' || scanner_xmin::text, '')"

    def differing(self, prefix: str) -> str:
        """An object of the columns that differ, among those with this prefix."""
        parts = []
        for n, value in enumerate(self.plan.values):
            one = json_of([(value.column, f"{prefix}{n}")])
            shown = f"scanner_d{n} or scanner_kind <> 'wrong'"
            parts.append(f"case when {shown} then {one} else '{{}}' end")
        return " || ".join(parts or ["'{}'::jsonb"])

    def compared(self, carried: Sequence[str] = ()) -> Sql:
        """Each key with its `scanner_kind`. `carried` are more of the table's columns."""
        entry, values = self.entry, list(enumerate(self.plan.values))
        expected = []
        for n, value in values:
            sql = assigned(value.column, f"scanner_r{n}", value.type_oid)
            if value.otherwise:
                other = assigned(value.column, f"scanner_o{n}", value.otherwise.type_oid)
                sql = f"case when scanner_expected then {sql} else {other} end"
            expected.append(f"{sql} as scanner_e{n}")
        return SQL["compared"].format(
            pairs=self._pairs(carried),
            expectations=_listed(expected),
            differences=_listed(
                Sql.concat(self._differs(value, n), f" as scanner_d{n}") for n, value in values
            ),
            guarded=self._guarded(),
            if_missing="null" if entry.missing == "ignore" else "'missing'",
            is_extra=self._is_extra,
            if_extra="null" if entry.extra == "ignore" else "'extra'",
            any_differs=" or ".join([f"scanner_d{n}" for n, _ in values] or ["false"]),
        )

    def computed(self, rows: Rows) -> Sql:
        """A statement that computes these rows' findings, and gives only their number."""
        return self.fill(SQL["computed"].format(compared=self.compared()), rows)

    async def reason_to_wait(self, tx: Transaction) -> str | None:
        """Asked between the lock and the write. With one, the rows are left as busy."""
        return None

    @property
    def _is_extra(self) -> str:
        return "false" if self.entry.otherwise else "not scanner_expected"

    def _differs(self, value: Value, n: int) -> Sql | str:
        stored, expected = f"scanner_s{n}", f"scanner_e{n}"
        unequal = differs(value.column, stored, expected, value.type_oid, value.tolerance)
        if not value.same:
            return unequal
        return SQL["differs_unless_same"].format(
            differs=unequal,
            paired=f"scanner_stored and not ({self._is_extra})",
            same=_holds(value.same, n),
        )

    def _guarded(self) -> Sql | str:
        """Whether a guard stops what would be done about a finding."""
        entry, values = self.entry, enumerate(self.plan.values)
        fails = {n: Sql.concat("not ", _holds(v.guard, n)) for n, v in values if v.guard}
        if not fails:
            return "false"
        any_fails = Sql.join(" or ", fails.values())
        where_differing = (
            Sql.concat(f"case when scanner_d{n} then ", failing, " else false end")
            for n, failing in fails.items()
        )
        mends_missing = entry.missing == "insert" or entry.treatment("missing") == "request"
        mends_extra = entry.extra == "delete" or entry.treatment("extra") == "request"
        return SQL["guarded"].format(
            if_missing=any_fails if mends_missing else "false",
            is_extra=self._is_extra,
            if_extra=any_fails if mends_extra else "false",
            if_wrong=Sql.join(" or ", where_differing),
        )

    @property
    def _sides(self) -> tuple[list[Term], list[Term]]:
        return self.span.terms, self.span_terms

    def _pairs(self, carried: Sequence[str]) -> Sql:
        plan, entry, owner = self.plan, self.entry, self.plan.owner
        where = entry.where.condition() if entry.where else "true"
        side = "table_" if entry.query else ""
        stored: list[Sql | str] = [*carried]
        stored += ["xmin as scanner_xmin"] if entry.wait else []
        matched = [
            (f"k{n}", *pair)
            for n, pair in enumerate(zip(self.key.terms, self.query_terms, strict=True))
        ]
        if plan.together:
            matched += [(f"g{n}", *pair) for n, pair in enumerate(zip(*self._sides, strict=True))]
        stored += [f"{term.sql} as scanner_{side}{name}" for name, term, _ in matched]
        stored += [f"{owner.quoted}::{owner.type} as scanner_{side}owner"] if owner else []
        for n, value in enumerate(plan.values):
            stored.append(f"{value.column.quoted} as scanner_s{n}")
            if value.formula:
                stored.append(Sql.concat(value.formula.condition(), f" as scanner_r{n}"))
            if value.otherwise:
                stored.append(Sql.concat(value.otherwise.formula.condition(), f" as scanner_o{n}"))
        if not entry.query:
            return SQL["by_columns"].format(stored_columns=_listed(stored), where=where)

        given = [f"{v.column.quoted} as scanner_r{n}" for n, v in enumerate(plan.values)]
        joined, same = [], []
        for name, _, term in matched:
            ours, theirs = f"scanner_table_{name}", f"scanner_query_{name}"
            given.append(f"{term.sql} as {theirs}")
            joined.append(f"coalesce({ours}, cast({theirs} as {term.type})) as scanner_{name}")
            if term.nullable:  # arrays take NULLs as equal, and can be hashed
                ours, theirs = (f"array[cast({each} as {term.type})]" for each in (ours, theirs))
            same.append(f"{ours} = {theirs}")
        if owner:
            known = owner.quoted if owner.name in plan.returned else "null"
            given.append(f"{known} as scanner_query_owner")
            theirs = f"cast(scanner_query_owner as {owner.type})"
            joined.append(f"coalesce(scanner_table_owner, {theirs}) as scanner_owner")
        return SQL["by_query"].format(
            where=where,
            query_where=where if plan.where_fits_query else "true",
            stored_columns=_listed(stored),
            query_columns=_listed(given),
            joined_columns=_listed(joined),
            same_key=ranges.every(same),
        )
