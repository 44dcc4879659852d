"""The SQL that judges a rule's groups or rows, and that chooses which of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scanner.db.sql import Sql, literal
from scanner.plan import ranges
from scanner.plan.keys import Key
from scanner.plan.ranges import Term
from scanner.plan.rules import SQL, RulePlan
from scanner.plan.tables import Column

# Equal values of any other type may be spelt differently, as are 1.0 and 1.00.
_ONE_SPELLING = ("smallint", "integer", "bigint", "uuid", "date", "boolean")


@dataclass(frozen=True)
class Judging:
    plan: RulePlan

    def fill(self, statement: Sql, rows: Sql, *, backwards: bool = False) -> Sql:
        """For a statement that selects the key's columns, and reads them in an outer query."""
        key = self.plan.key
        names = [f"scanner_k{n}" for n in range(len(key.columns))]
        return statement.format(
            table=key.table.name,
            rows=rows,
            keys=", ".join(f"{t.sql} as {name}" for t, name in zip(key.terms, names, strict=True)),
            key_text=key.text(names),
            order=key.order(backwards=backwards),
            outer_order=key.order(names),
            group_by=self.plan.group_by,
        )

    def judged(self, statement: Sql, chosen: Sql | str) -> Sql:
        """Fill a statement that reads the verdicts on the chosen rows."""
        plan, key = self.plan, self.plan.key
        count, distinct = "count(*)" if plan.rule.together else "1", ""
        if plan.keyless:  # rows that are the same in every column are one finding
            digest = key.terms[0].sql
            count, distinct = f"count(*) over (partition by {digest})", f"distinct on ({digest})"
        judged = SQL["judged"].format(
            distinct=distinct,
            count=count,
            require=plan.rule.require.condition(),
            owner=self._array(plan.parts) if plan.owner_is_array else self._text(plan.owner),
            detail=self._detail(),
            version=self._version(),
            key_text=self._text(key.columns[0]) if key.bare else self._array(key.columns),
        )
        return self.fill(statement.format(judged=judged), plan.rows(chosen))

    def window(self, after: str | None, until: str | None) -> Sql:
        key = self.plan.key
        return ranges.between(key.terms, key.fields(after), key.fields(until))

    def at_keys(self, keys: Sequence[str]) -> Sql:
        return _listed(self.plan.key, keys)

    def of_owners(self, owners: Sequence[str]) -> Sql:
        plan, owner = self.plan, self.plan.owner
        columns = plan.parts if plan.owner_is_array else [replace(owner, not_null=True)]
        return _listed(Key(plan.table, columns, [None] * len(columns), [0] * len(columns)), owners)

    def _text(self, column: Column) -> str:
        """A group has the same name at every look, whichever of its rows is read first."""
        if self.plan.rule.together and column.type not in _ONE_SPELLING:
            return f'min({column.text()} collate "C") collate "default"'
        return f'{column.text()} collate "default"'

    def _array(self, columns: Sequence[Column]) -> str:
        return f"jsonb_build_array({', '.join(map(self._text, columns))})::text"

    def _detail(self) -> Sql | str:
        """What `show` names, and the key unless the owner says it."""
        plan, rule = self.plan, self.plan.rule
        shown: dict[str, Sql | str] = {}
        if plan.keyless and not rule.show:
            return SQL["detail"].format(detail=f"to_jsonb({plan.table.alias}.*)")
        if not plan.keyless and plan.parts != [plan.owner]:
            shown = {part.name: part.quoted for part in plan.parts}
        if rule.together and not rule.show:
            shown["rows"] = "count(*)"
        shown |= {name: hook.condition() for name, hook in rule.show.items()}
        if not shown:
            return "null"
        objects = (
            Sql.concat(f"jsonb_build_object({literal(name)}, ", value, ")")
            for name, value in shown.items()
        )
        return SQL["detail"].format(detail=Sql.join(" || ", objects))

    def _version(self) -> str:
        """It changes with any write to the rows, so a finding settles only while they rest."""
        if not self.plan.rule.wait:
            return "'broken'"
        if self.plan.rule.together:
            return "count(*) || ' ' || sum(xmin::text::bigint)"
        return "xmin::text"


def _listed(key: Key, keys: Sequence[str]) -> Sql:
    """The rows with these keys, which are in their stored form."""
    # PostgreSQL has no list of arrays, so a key with an array is matched by a join alone.
    has_array = any(column.is_array for column in key.columns)
    conditions = []
    if not has_array:
        conditions.append(ranges.around(key.terms, [*map(key.fields, keys)], opaque=False))
    if has_array or not key.bare:
        statement = SQL["listed"].format(
            columns=", ".join(term.sql for term in key.terms),
            fields=", ".join(_field(key, n, term) for n, term in enumerate(key.terms)),
        )
        conditions.append(statement.bind(keys=list(keys)))
    return ranges.every(conditions)


def _field(key: Key, n: int, term: Term) -> str:
    return f"cast({'scanner_key' if key.bare else f'scanner_key::jsonb ->> {n}'} as {term.type})"
