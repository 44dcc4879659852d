"""The SQL that locks a declared entry's rows, and the SQL that writes and journals them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from scanner.db.sql import Sql, literal, queries
from scanner.plan import groups
from scanner.plan.comparison import Comparison, Rows
from scanner.plan.tables import Column
from scanner.store import journal

SQL = queries("writes")


def statements(
    comparison: Comparison, keys: Sequence[str], indexed: bool, plan: str | None = None
) -> tuple[Sql, Sql]:
    """The lock and the write of these rows, or of all the rows of these groups."""
    rows = comparison.at_keys(keys, indexed=indexed)
    exact = comparison.spelt_one_way or comparison.plan.together
    lock = _lock(comparison, "true" if exact else SQL["exactly"].bind(keys=keys))
    write = _write(comparison, plan, "not_unlocked")
    return comparison.fill(lock, rows), comparison.fill(write, rows)


def window_statements(comparison: Comparison, rows: Rows) -> tuple[Sql, Sql]:
    """The same for a window's stored rows. The write takes what the lock gives, as `:locked`."""
    lock = SQL["lock_window"].format(lock=_lock(comparison, "true"))
    write = _write(comparison, None, "among_locked")
    stored = replace(rows, chosen="scanner_stored")
    return comparison.fill(lock, stored), comparison.fill(write, stored)


def _lock(comparison: Comparison, exactly: Sql | str) -> Sql:
    # Only a delete needs the stronger lock, which would hold up the inserts of a row's children.
    strength = "update" if comparison.entry.extra == "delete" else "no key update"
    lock = SQL["lock"].format(exactly=exactly, strength=strength)
    return lock.format(key_text=comparison.key.text())


@lru_cache(maxsize=1024)
def _write(comparison: Comparison, plan_id: str | None, locked: str) -> Sql:
    plan, entry, table = comparison.plan, comparison.entry, comparison.key.table
    changes = {"wrong": _update(comparison)} if plan.values else {}
    if entry.missing == "insert":
        changes["missing"] = _insert(comparison)
    if entry.extra == "delete":
        changes["extra"] = SQL["delete"]
    same_row, carried = ["ctid = scanner_ctid"], ["ctid as scanner_ctid"]
    if table.kind == "p":  # the key lets PostgreSQL go to the one partition
        keyed = zip(comparison.key.terms, comparison.key_names, strict=True)
        same_row += ["tableoid = scanner_tableoid"]
        same_row += [f"{term.sql} = {name}" for term, name in keyed if not term.nullable]
        carried += ["tableoid as scanner_tableoid"]
    carried += [f"{stamp.column.quoted} as scanner_a{n}" for n, stamp in enumerate(plan.stamps)]
    key_pairs = _pairs(zip(comparison.key.columns, comparison.key_names, strict=True))
    statement = (_of_groups if plan.together else _of_rows)(comparison, list(changes), plan_id)
    statement = statement.format(
        compared=comparison.compared(carried),
        locked=SQL[locked],
        changes=Sql.join(
            ",\n", (Sql.concat(f"scanner_{kind} as (", sql, ")") for kind, sql in changes.items())
        ),
        written=" union all ".join(f"table scanner_{kind}" for kind in changes),
    )
    return statement.format(
        key=comparison.key_text,
        key_pairs="null::text[]" if comparison.key.columns == [plan.owner] else key_pairs,
        owner=comparison.owner_text,
        fingerprint=comparison.fingerprint,
        same_row=" and ".join(same_row),
        whole_row=_pairs((column, column.quoted) for column in table.columns.values()),
    )


def _of_rows(comparison: Comparison, kinds: list[str], plan_id: str | None) -> Sql:
    entry = comparison.entry
    unchanged: Sql | str = SQL["unchanged"] if entry.wait else "true"
    if plan_id:  # a row that has become another kind of finding has changed, and is not right
        kinds = ["wrong", "missing", "extra"]
        unchanged = SQL["as_planned"].format(detail=comparison.detail)
    recording = journal.recording_writes(entry.name, comparison.key, "scanner_written", plan_id)
    return SQL["write"].bind(kinds=kinds).format(journal=recording, unchanged=unchanged)


def _of_groups(comparison: Comparison, kinds: list[str], plan_id: str | None) -> Sql:
    entry, values = comparison.entry, comparison.plan.values
    unchanged: Sql | str = "true"
    if plan_id:
        each_row = SQL["as_planned"].format(detail=comparison.detail)
        unchanged = groups.SQL["as_planned"].format(as_planned=each_row)
    elif entry.wait:
        unchanged = groups.SQL["unchanged"].format(fingerprint=groups.fingerprint_of(comparison))
    found = groups.SQL["found"].bind(kinds=kinds, longest=groups.LONGEST_GROUP)
    found = found.format(
        unchanged=unchanged,
        subject=comparison.span_text,
        group_json=comparison.span_json,
        names=", ".join(comparison.span_names),
        order=groups.SQL["passing_order"] if values and values[0].column.category == "N" else "",
    )
    recording = journal.recording_writes(
        entry.name, comparison.key, "scanner_noted", plan_id, noted=True
    )
    return groups.SQL["write"].format(found=found, journal=recording)


def _update(comparison: Comparison) -> Sql:
    plan = comparison.plan
    assignments: list[Sql | str] = [
        f"{name} = case when scanner_d{n} then scanner_e{n} else {name} end"
        for n, name in enumerate(value.column.quoted for value in plan.values)
    ]
    assignments += [Sql.concat(f"{s.column.quoted} = ", s.formula.condition()) for s in plan.stamps]
    values, stamps = list(enumerate(plan.values)), list(enumerate(plan.stamps))
    before = [_if_differing(n, value.column, f"scanner_s{n}") for n, value in values]
    after = [_if_differing(n, value.column, value.column.quoted) for n, value in values]
    if stamps:
        before.append(_pairs((stamp.column, f"scanner_a{n}") for n, stamp in stamps))
        after.append(_pairs((stamp.column, stamp.column.quoted) for _, stamp in stamps))
    return SQL["update"].format(
        assignments=Sql.join(", ", assignments),
        before=" || ".join(before),
        after=" || ".join(after),
    )


def _insert(comparison: Comparison) -> Sql:
    plan, key = comparison.plan, comparison.key
    values: dict[str, Sql | str] = {
        column.quoted: name for column, name in zip(key.columns, comparison.key_names, strict=True)
    }
    values |= zip((c.quoted for c in comparison.span.columns), comparison.span_names, strict=True)
    values |= {value.column.quoted: f"scanner_e{n}" for n, value in enumerate(plan.values)}
    values |= {s.column.quoted: s.formula.condition() for s in plan.stamps if not s.reads_row}
    return SQL["insert"].format(
        columns=", ".join(values),
        values=Sql.join(", ", values.values()),
        own_key=key.text(),
        own_owner=plan.owner.text() if plan.owner else "null::text",
        own_key_pairs=_pairs((column, column.quoted) for column in key.columns),
    )


def _if_differing(n: int, column: Column, value: str) -> str:
    return f"case when scanner_d{n} then {_pairs([(column, value)])} else '{{}}' end"


def _pairs(columns: Iterable[tuple[Column, str]]) -> str:
    """SQL for an array of each column's name and its expression's exact text, in turn."""
    listed = ", ".join(f"{literal(column.name)}, {column.text(value)}" for column, value in columns)
    return f"array[{listed}]::text[]"
