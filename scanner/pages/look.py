"""One cheap question in place of four empty pages: which kinds of page have work?"""

from datetime import timedelta

from scanner.db.database import Database
from scanner.db.failures import Cancelled
from scanner.db.sql import Sql
from scanner.pages import catalog, cursor, retry, rollover
from scanner.pages.page import RECORDED, SQL
from scanner.pages.results import Kind
from scanner.profile.binding import Binding

_LOOK = SQL["look"].format(
    source=cursor.SQL["any_due"].format(due=cursor.SQL["due"]),
    retry=retry.SQL["any_due"],
    catalog=catalog.SQL["any_due"],
)


async def kinds_with_work(db: Database, binding: Binding) -> set[Kind]:
    """It may name a kind that turns out to be idle, and never leaves out one that has work."""
    profile = binding.profile
    try:
        async with db.transaction(read_only=True) as tx:
            due: Sql | str = "false"
            if profile.rollover:
                due = (await binding.due_table(tx)).fill(rollover.SQL["any_due"])
            row = await tx.row(
                _LOOK.format(rollover=due).inline(now="now()", due_by="now()", eager="false"),
                profile=binding.name,
                sources=profile.source_names,
                rests=[timedelta(seconds=source.every) for source in profile.sources],
            )
    except (*RECORDED, Cancelled):
        return set(Kind)  # the page that this breaks will say so
    if row["paused"]:
        return set()
    kinds = {kind for kind in Kind if row[kind]}
    if profile.rollover and profile.rollover.remembers_days:
        rest = binding.enrolment and binding.enrolment.rest
        if not (rest and rest[0] <= row["now"] < rest[1]):
            kinds.add(Kind.ROLLOVER)
    return kinds
