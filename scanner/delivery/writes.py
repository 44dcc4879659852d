"""Writing declared values: lock the rows, recompute them, and write those that still differ."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from scanner.db.isolation import Failure, Isolation
from scanner.db.sql import Sql, queries
from scanner.install.watches import writer
from scanner.plan.comparison import Comparison, json_of
from scanner.plan.late_reads import reads_late
from scanner.profile.sources import Derived
from scanner.store import journal, rechecks
from scanner.store.page import Page, Status, Stop
from scanner.store.pauses import is_paused, is_paused_by_hand
from scanner.store.rechecks import BUSY

SQL = queries("writes")
MOST_ROWS = 2000
# When many rows fail, the rest are left to later pages, so that these locks are not held for long.
_MOST_ATTEMPTS = 100
CHANGED = Failure("changed: the row is not as it was when it was checked")
_NOT_WRITTEN = {
    "changed": CHANGED,
    "busy": Failure(BUSY),
    "ignored": Failure(
        "the row was not written: a trigger or a rule of the table ignored the write"
    ),
}


async def write_rows(
    page: Page,
    comparison: Comparison,
    groups: Sequence[Sequence[str]],
    fingerprints: Mapping[str, str | None],
    *,
    indexed: bool,
    plan: str | None = None,
) -> tuple[dict[str, str | Failure | None], bool]:
    """For each key: the action that was taken, or why none could be, or None if none was needed.

    It also says whether the table has triggers or rules, which could undo a write.
    The caller has the delivery lock. A row that has settled must still have its fingerprint.
    With the id of a `plan`, each fingerprint is the row's planned change, and no fuse stops it.
    """
    name = comparison.entry.name
    prepare = SQL["prepare"].format(
        settings=setting(page.binding.name, comparison.entry),
        paused=is_paused_by_hand(name) if plan else is_paused(name),
        any_rechecks=rechecks.any_of(name),
    )
    ((_, paused, any_rechecks, doubted),) = await page.fetch(
        prepare, table=comparison.key.table.name
    )
    judged = {"doubted": doubted, "verified": bool(page.binding.profile.verify_within and not plan)}
    if paused:  # so once `undo` has paused a source and had the lock, nothing more is written
        raise Stop(Status.PAUSED)

    async def write(keys: Sequence[str]) -> dict[str, str | Failure | None]:
        lock, statement = statements(comparison, keys, indexed, plan)
        unlocked = list({*keys}.difference(await page.tx.value(lock)))
        if reason := await comparison.reason_to_wait(page.tx):
            return dict.fromkeys(keys, Failure(rechecks.ANY_BUSY + reason))
        if await reads_late(page.tx, comparison):  # this locks the tables that its functions read
            await page.tx.value(comparison.computed(comparison.at_keys(keys, indexed=indexed)))
        prints = [fingerprints[key] for key in keys] if comparison.entry.wait or plan else []
        ((written, found),) = await page.fetch(
            statement, unlocked=unlocked, fingerprints=prints, **judged
        )
        left = {key: _NOT_WRITTEN[why] for key, why in found}
        answers = {**left, **dict(written)}
        return {key: answers.get(key) for key in keys}

    async with page.tx.in_zone(comparison.entry.time_zone):
        answers = await Isolation(page.tx, _MOST_ATTEMPTS).run(groups, write)
    if any_rechecks:
        rechecks.clear(page, name, [key for key, done in answers.items() if isinstance(done, str)])
    return answers, doubted


def setting(profile: str, entry: Derived) -> Sql:
    """The settings last to the end of the transaction, so that deferred triggers see them too."""
    settings = entry.settings | {
        "scanner.repairing": "on",
        "scanner.writer": writer(profile, entry.name),
    }
    return SQL["settings"].bind(names=list(settings), values=list(settings.values()))


def statements(
    comparison: Comparison, keys: Sequence[str], indexed: bool, plan: str | None = None
) -> tuple[Sql, Sql]:
    """The lock and the write of these rows."""
    rows, key = comparison.at_keys(keys, indexed=indexed), comparison.key
    # Only a delete needs the stronger lock, which would hold up the inserts of a row's children.
    strength = "update" if comparison.entry.extra == "delete" else "no key update"
    exactly = "true" if comparison.spelt_one_way else SQL["exactly"].bind(keys=keys)
    lock = SQL["lock"].format(exactly=exactly, strength=strength).format(key_text=key.text())
    return comparison.fill(lock, rows), comparison.fill(_write(comparison, plan), rows)


@lru_cache(maxsize=1024)
def _write(comparison: Comparison, plan_id: str | None) -> Sql:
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
    kinds = list(changes)
    unchanged: Sql | str = SQL["unchanged"] if entry.wait else "true"
    if plan_id:  # a row that has become another kind of finding has changed, and is not right
        kinds = ["wrong", "missing", "extra"]
        unchanged = SQL["as_planned"].format(detail=comparison.detail)
    statement = SQL["write"].format(
        compared=comparison.compared(carried),
        changes=Sql.join(
            ",\n", (Sql.concat(f"scanner_{kind} as (", sql, ")") for kind, sql in changes.items())
        ),
        written=" union all ".join(f"table scanner_{kind}" for kind in changes),
        journal=journal.recording_writes(entry.name, table.name, "scanner_written", plan_id),
        unchanged=unchanged,
    )
    return statement.bind(kinds=kinds).format(
        key=comparison.key_text,
        key_json=comparison.key_json,
        owner=comparison.owner_text,
        fingerprint=comparison.fingerprint,
        same_row=" and ".join(same_row),
        whole_row=json_of((column, column.quoted) for column in table.columns.values()),
    )


def _update(comparison: Comparison) -> Sql:
    plan = comparison.plan
    assignments: list[Sql | str] = [
        f"{name} = case when scanner_d{n} then scanner_e{n} else {name} end"
        for n, name in enumerate(value.column.quoted for value in plan.values)
    ]
    assignments += [Sql.concat(f"{s.column.quoted} = ", s.formula.condition()) for s in plan.stamps]
    before, after = comparison.differing("scanner_s"), comparison.differing(None)
    if plan.stamps:
        before += " || " + json_of((s.column, f"scanner_a{n}") for n, s in enumerate(plan.stamps))
        after += " || " + json_of((s.column, s.column.quoted) for s in plan.stamps)
    return SQL["update"].format(assignments=Sql.join(", ", assignments), before=before, after=after)


def _insert(comparison: Comparison) -> Sql:
    plan, key = comparison.plan, comparison.key
    values: dict[str, Sql | str] = {
        column.quoted: name for column, name in zip(key.columns, comparison.key_names, strict=True)
    }
    values |= {value.column.quoted: f"scanner_e{n}" for n, value in enumerate(plan.values)}
    values |= {s.column.quoted: s.formula.condition() for s in plan.stamps if not s.reads_row}
    return SQL["insert"].format(
        columns=", ".join(values),
        values=Sql.join(", ", values.values()),
        own_key=key.text(),
        own_owner=plan.owner.text() if plan.owner else "null::text",
        own_key_json=json_of((column, column.quoted) for column in key.columns),
    )
