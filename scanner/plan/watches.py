"""The triggers behind `watch`: the SQL that makes them, and whether they can still see."""

import hashlib
import json
from collections import defaultdict

from scanner.db.sql import literal, queries
from scanner.db.transaction import Transaction
from scanner.plan.binding import Binding
from scanner.profile.sources import Source

SQL = queries("watches")
CAPACITY = 200_000  # of one source's inbox, in units of 512 bytes
_TRIGGER = SQL["trigger"].format(
    capacity=str(CAPACITY), most_owners="10000", most_rows="200000", longest_statement="8000"
)
# These read `relation`, and `watched`, which is one of the tables in `_triggers`.
_PARTS = {name: SQL[name] for name in ("family", "columns")}
_PARTS |= {name: SQL[name].format(**_PARTS) for name in ("has_formats", "unfit")}


def writer(profile: str, entry: str | None = None) -> str:
    """What `scanner.writer` is while an entry writes, or else while the profile's repair runs."""
    return f"{profile}/{entry}" if entry else profile


def install_script(binding: Binding) -> str:
    """One repeatable statement that makes the profile's triggers, and drops those not wanted."""
    body = SQL["install"].format(
        profile=literal(binding.name),
        wanted=literal(_wanted(binding)),
        trigger=literal(f"\n{_TRIGGER}\n"),
        **_PARTS,
    )
    return "do " + literal(f"\n{body}\n")


async def blind_spots(tx: Transaction, binding: Binding) -> dict[str, list[str]]:
    """For each source that has any: why a change could go unnoticed until the next sweep."""
    await tx.enter(binding.schema)
    spots, statement = defaultdict(list), SQL["blind"].format(**_PARTS)
    for source, problem in await tx.fetch(statement, profile=binding.name, wanted=_wanted(binding)):
        spots[source].append(problem)
    return spots


async def unwanted(tx: Transaction, binding: Binding) -> list[str]:
    """The sources that have triggers, and no longer ask for any."""
    rows = await tx.fetch(SQL["unwanted"], profile=binding.name, wanted=_wanted(binding))
    return [row[0] for row in rows]


def _wanted(binding: Binding) -> str:
    wanted = {source.name: _triggers(binding, source) for source in binding.watched}
    return json.dumps(wanted, ensure_ascii=False)  # SQL_ASCII refuses an escape


def _triggers(binding: Binding, source: Source) -> dict[str, object]:
    def routine(table: str) -> str:
        name = json.dumps([binding.name, source.name, table])
        return f"watch_{hashlib.sha256(name.encode()).hexdigest()[:16]}"

    requests = binding.profile.action_of(source) == "request"
    return {
        "writer": writer(binding.name, None if requests else source.name),
        "causes": source.causes,
        "tables": [
            {"table": table, "columns": sorted({*columns}), "routine": routine(table)}
            for table, columns in sorted(source.watch.items())
        ],
    }
