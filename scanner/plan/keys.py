"""A key that a table can be walked by, and the SQL fragments that walk it.

Python only carries a key's text from one statement to the next. One column is stored as its
text. Several, or one that may be NULL, are stored as a JSON array of texts.

A unique index lets any number of rows share a key that has a NULL in it, unless it is NULLS NOT
DISTINCT. Such a key leaves those rows out, and is then walked as if its columns were NOT NULL.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from scanner.db.sql import Sql, queries
from scanner.errors import ProfileError
from scanner.plan import key_faults, ranges
from scanner.plan.ranges import Fields, Term
from scanner.plan.tables import Column, Index, Table
from scanner.profile.hook import Hook

_STRETCH = queries("walk")["stretch"]
_NONE = Sql.of("false")
_DESCENDING, _NULLS_FIRST = 1, 2  # the bits of an index column's direction


@dataclass(frozen=True, eq=False)
class Key:
    table: Table
    columns: list[Column]
    collations: list[str | None]
    directions: list[int]
    where: Hook | None = None
    skips_nulls: bool = False  # rows with a NULL in the key are left out

    @classmethod
    def choose(cls, table: Table, names: list[str] | None, where: Hook | None = None) -> "Key":
        """Raises ProfileError unless the key is unique and indexed."""
        if names is None:
            primary = [index for index in table.whole_keys if index.primary or table.kind == "m"]
            if not primary:
                raise ProfileError(key_faults.no_default(table))
            names = [name for name in primary[0].columns if name]
        columns = [table.column(name) for name in names]
        listed = ", ".join(column.quoted for column in columns)
        if len(set(names)) < len(names):
            raise ProfileError(f"the key ({listed}) names a column twice")
        for column in columns:
            if column.hidden_schema:
                # ORDER BY would still find the type's order, while `>` fell back on that of text.
                raise ProfileError(
                    f"the key column {column.quoted} of {table.name} cannot be compared as "
                    f"{column.type}: add {column.hidden_schema} to the search_path"
                )
        if not (unique := key_faults.unique_within(table, columns)):
            raise ProfileError(key_faults.not_unique(table, columns))
        ordered = [
            index
            for index in table.indexes
            if index.columns[: len(names)] == names
            and (where or not index.partial)
            and any(_tells_apart(index, other) for other in unique)
        ]
        if not ordered:
            raise ProfileError(key_faults.not_ordered(table, columns))
        # An index whose columns all run the same way is best, since a row comparison can use it.
        one_way = ({0}, {_DESCENDING | _NULLS_FIRST})
        index = min(ordered, key=lambda index: {*index.directions[: len(names)]} not in one_way)
        # An index can be read backwards, so the first column always ascends.
        flip = _DESCENDING | _NULLS_FIRST if index.directions[0] & _DESCENDING else 0
        directions = [direction ^ flip for direction in index.directions[: len(names)]]
        skips_nulls = bool(key_faults.repeating_nulls(table, columns))
        return cls(table, columns, index.collations[: len(names)], directions, where, skips_nulls)

    @cached_property
    def without_nulls(self) -> list[str]:
        """The conditions that leave out the rows which this key cannot tell apart."""
        nullable = [c for c in self.columns if self.skips_nulls and not c.not_null]
        return [f"{column.quoted} is not null" for column in nullable]

    @cached_property
    def identity(self) -> str:
        """What a stored cursor belongs to. When this changes, the cursor means nothing."""
        columns = []
        for sort, term in zip(self._sorted, self.terms, strict=True):
            column = f"{sort} {term.type}"
            if term.nullable:
                column += f"{term.direction} null"
            elif term.descending:
                column += term.direction
            columns.append(column)
        return f"{self.table.name} ({', '.join(columns)})"

    @cached_property
    def terms(self) -> list[Term]:
        """A domain over an enum has no operators of its own, so a domain is cast to its base.

        A cast in ORDER BY, or one with a numeric's scale, would keep the index from being used.
        """
        return [
            Term(
                f"({sort})::{column.type.partition('(')[0]}" if column.domain else sort,
                column.type,
                not (column.not_null or self.skips_nulls),
                bool(direction & _DESCENDING),
                bool(direction & _NULLS_FIRST),
            )
            for column, sort, direction in zip(
                self.columns, self._sorted, self.directions, strict=True
            )
        ]

    def fields(self, text: str | None) -> Fields:
        """A stored key's columns. No key has none."""
        if text is None:
            return []
        return [text] if self.bare else list(json.loads(text))

    def stored(self, by_column: Mapping[str, str | None]) -> str:
        """The stored form of a key whose columns' texts are known, spelt as `text` gives it."""
        texts = [by_column[column.name] for column in self.columns]
        return str(texts[0]) if self.bare else json.dumps(texts, ensure_ascii=False)

    def text(self, values: Sequence[str] | None = None) -> str:
        """SQL for the stored form of a key, from its own columns or from these expressions."""
        names = values or [column.quoted for column in self.columns]
        texts = ", ".join(c.text(name) for c, name in zip(self.columns, names, strict=False))
        return texts if self.bare else f"jsonb_build_array({texts})::text"

    def first_of(self, text: str) -> str:
        """SQL for the first column's value, from SQL for a key's stored form."""
        return f"cast({text if self.bare else f'{text}::jsonb ->> 0'} as {self.terms[0].type})"

    @property
    def first_slots(self) -> dict[str, str]:
        """The first column, and its order in each direction."""
        term, sort = self.terms[0], self._sorted[0]
        up, down = sort + term.direction, sort + term.reversed().direction
        return {"first": term.sql, "first_up": up, "first_down": down}

    def order(self, values: Sequence[str] | None = None, *, backwards: bool = False) -> str:
        terms = [term.reversed() for term in self.terms] if backwards else self.terms
        pairs = zip(values or self._sorted, terms, strict=True)
        return ", ".join(value + term.direction for value, term in pairs)

    def walking(
        self,
        statement: Sql,
        after: str | None = None,
        until: str | None = None,
        carried: str | None = None,
    ) -> Sql:
        """Fill a statement's slots. Its range is the keys after one, up to and with another.

        `carried` is the select list of a statement that reads more than the key.
        """
        slots = self._slots | {"carried": carried or self._slots["columns"]}
        conditions = [slots["where"]]
        if until is not None:
            conditions.append(ranges.until(self.terms, self.fields(until)))
        if after is not None and ranges.is_plain(self.terms):
            conditions.append(ranges.after(self.terms, self.fields(after)))
        elif after is not None:
            # No one index scan starts at such a key, so each stretch after it is read by itself.
            stretches = [
                _STRETCH.format(range=ranges.every([stretch, *conditions]), **slots)
                for stretch in ranges.stretches_after(self.terms, self.fields(after)) or [_NONE]
            ]
            table = Sql.concat("(", Sql.join(" union all ", stretches), ") stretches")
            slots, conditions = slots | {"table": table}, []
        return statement.format(range=ranges.every(conditions), **slots)

    @cached_property
    def bare(self) -> bool:
        """Whether it is stored as one text, and not as an array."""
        return len(self.columns) == 1 and not self.terms[0].nullable

    @cached_property
    def _sorted(self) -> list[str]:
        """Each column as the index sorts it."""
        return [
            column.quoted + (f" collate {collation}" if collation else "")
            for column, collation in zip(self.columns, self.collations, strict=True)
        ]

    @cached_property
    def _slots(self) -> dict[str, Sql | str]:
        where = self.where.condition() if self.where else "true"
        return {
            "table": self.table.name,
            "where": ranges.every([where, *self.without_nulls]),
            "without_nulls": ranges.every(self.without_nulls),
            "columns": ", ".join(column.quoted for column in self.columns),
            "row": f"({', '.join(term.sql for term in self.terms)})",
            "order": self.order(),
            "descending": self.order(backwards=True),
            "key_text": self.text(),
        }


def _tells_apart(index: Index, unique: Index) -> bool:
    """Whether rows that differ for `unique` differ in this index too, which may ignore case."""
    loose = dict(zip(index.columns, index.loose_collations, strict=True))
    pairs = zip(unique.columns, unique.loose_collations, strict=True)
    return all(loose[name] in (None, collation) for name, collation in pairs)
