"""What `forget` and `uninstall` say would be lost."""

from collections.abc import Iterable, Iterator

from scanner.install.inventory import Inventory
from scanner.wording import counted, printable

_ROWS = {
    "outbox": "jobs in the outbox, never sent",
    "notice_outbox": "notices, never sent",
    "retries": "repairs waiting for a retry",
    "rechecks": "rows and owners waiting for a recheck",
    "catalog": "catalog changes being delivered",
    "catalog_inbox": "catalog changes not yet read",
    "inbox": "watched writes not yet looked at",
    "rollovers": "owners' rollover days",
    "cursors": "sources' progress",
    "journal": "journal entries",
    "causes": "causes",
}
_SAID_OTHERWISE = ("profiles", "pauses", "watches")


def losses(lost: Inventory, *, done: bool) -> Iterator[str]:
    for table, words in _ROWS.items():
        if table in lost.rows:
            yield f"  {words}: {lost.rows[table]:,}"
    if lost.undoable:
        yield f"  undo history: {counted(lost.undoable, 'write')} that `undo` could take back"
    if rest := sum(n for table, n in lost.rows.items() if table not in (*_ROWS, *_SAID_OTHERWISE)):
        yield f"  receipts, marks and other records: {rest:,}"
    for profile, source, reason in lost.pauses:
        label = f"{profile}/{source}" if source else profile
        yield f"  the pause of {label} ({reason})" if reason else f"  the pause of {label}"
    if lost.watched_tables:
        yield f"  the watch triggers on {', '.join(lost.watched_tables)}"
    for job in lost.cron_jobs:
        advice = "cron.alter_job switches it on" if done else "run `scanner handback` first"
        yield f"  the record of the cron job {job}, which `takeover` left off: {advice}"
    if {*lost.rows} <= {"profiles", "pauses"} and not lost.pauses:
        yield "  no state"


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)  # ahead of a refusal, which goes to stderr
