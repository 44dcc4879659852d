"""A key that a table can be walked by, and the SQL fragments that walk it.

Python only carries a key's text from one statement to the next. One column is stored as its
text, and several as a JSON array of texts.
"""

from dataclasses import dataclass
from functools import cached_property

from scanner.db.sql import Sql
from scanner.errors import ProfileError
from scanner.plan.tables import Column, Index, Table
from scanner.profile.hook import Hook

_PLAIN_DIRECTIONS = ({0}, {3})  # all ASC NULLS LAST, or all DESC NULLS FIRST


@dataclass(frozen=True, eq=False)
class Key:
    table: Table
    columns: list[Column]
    collations: list[str | None]
    where: Hook | None = None

    @classmethod
    def choose(cls, table: Table, names: list[str] | None, where: Hook | None = None) -> "Key":
        """Raises ProfileError unless the key is unique, not null and indexed."""
        if names is None:
            primary = [index for index in table.indexes if index.primary]
            if not primary:
                raise ProfileError(f"{table.name} has no primary key: name a unique `key`")
            names = [name for name in primary[0].columns if name]
        columns = [table.column(name) for name in names]
        listed = ", ".join(column.quoted for column in columns)
        if len(set(names)) < len(names):
            raise ProfileError(f"the key ({listed}) names a column twice")
        for column in columns:
            if not column.not_null:
                raise ProfileError(
                    f"the key column {column.quoted} of {table.name} allows NULL, and such rows "
                    "would never be examined: make it NOT NULL, or choose another key"
                )
            if column.hidden_schema:
                # ORDER BY would still find the type's order, while `>` fell back on that of text.
                raise ProfileError(
                    f"the key column {column.quoted} of {table.name} cannot be compared as "
                    f"{column.type}: add {column.hidden_schema} to the search_path"
                )
        unique = [
            i for i in table.indexes if i.unique and not i.partial and {*i.columns} <= {*names}
        ]
        if not unique:
            raise ProfileError(
                f"the key ({listed}) of {table.name} is not unique, so rows could be missed. Add "
                f"the primary key to it, or run: CREATE UNIQUE INDEX CONCURRENTLY ON {table.name} "
                f"({listed});"
            )
        ordered = [
            index
            for index in table.indexes
            if _in_order(index, names)
            and (where or not index.partial)
            and any(_tells_apart(index, other) for other in unique)
        ]
        if not ordered:
            raise ProfileError(
                f"no index on {table.name} is in the order of the key ({listed}). Run: "
                f"CREATE INDEX CONCURRENTLY ON {table.name} ({listed});"
            )
        return cls(table, columns, ordered[0].collations[: len(names)], where)

    @cached_property
    def identity(self) -> str:
        """What a stored cursor belongs to. When this changes, the cursor means nothing."""
        terms = (f"{t} {c.type}" for t, c in zip(self._terms, self.columns, strict=True))
        return f"{self.table.name} ({', '.join(terms)})"

    def walking(self, statement: Sql, *, after: bool = False, until: bool = False) -> Sql:
        """Fill a statement's slots. The range reads `:cursor` and `:watermark` if asked to."""
        row = self._slots["row"]
        conditions: list[Sql | str] = [self._slots["where"]]
        if after:
            conditions.append(Sql.concat(row, " > ", self._parse("cursor")))
        if until:
            conditions.append(Sql.concat(row, " <= ", self._parse("watermark")))
        return statement.format(range=Sql.join(" and ", conditions), **self._slots)

    @cached_property
    def _terms(self) -> list[str]:
        """Each column as the index sorts it."""
        return [
            column.quoted + (f" collate {collation}" if collation else "")
            for column, collation in zip(self.columns, self.collations, strict=True)
        ]

    @cached_property
    def _compared(self) -> list[str]:
        """A domain over an enum has no operators of its own, so a domain is cast to its base.

        A cast in ORDER BY, or one with a numeric's scale, would keep the index from being used.
        """
        return [
            f"({term})::{column.type.partition('(')[0]}" if column.domain else term
            for column, term in zip(self.columns, self._terms, strict=True)
        ]

    @cached_property
    def _slots(self) -> dict[str, Sql | str]:
        texts = ", ".join(column.text() for column in self.columns)
        return {
            "table": self.table.name,
            "where": self.where.condition() if self.where else "true",
            "columns": ", ".join(column.quoted for column in self.columns),
            "row": f"({', '.join(self._compared)})",
            "order": ", ".join(self._terms),
            "descending": ", ".join(f"{term} desc" for term in self._terms),
            "key_text": texts if len(self.columns) == 1 else f"jsonb_build_array({texts})::text",
        }

    def _parse(self, parameter: str) -> Sql:
        stored = Sql.of(f":{parameter}::text")
        if len(self.columns) == 1:
            return Sql.concat("cast(", stored, f" as {self.columns[0].type})")
        fields = (
            Sql.concat("cast(", stored, f"::jsonb ->> {number} as {column.type})")
            for number, column in enumerate(self.columns)
        )
        return Sql.concat("(", Sql.join(", ", fields), ")")


def _in_order(index: Index, names: list[str]) -> bool:
    count = len(names)
    return index.columns[:count] == names and {*index.directions[:count]} in _PLAIN_DIRECTIONS


def _tells_apart(index: Index, unique: Index) -> bool:
    """Whether rows that differ for `unique` differ in this index too, which may ignore case."""
    loose = dict(zip(index.columns, index.loose_collations, strict=True))
    pairs = zip(unique.columns, unique.loose_collations, strict=True)
    return all(loose[name] in (None, collation) for name, collation in pairs)
