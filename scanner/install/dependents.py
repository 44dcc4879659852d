"""What the application has that would break, or vanish, without the scanner schema."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from scanner.db.schema import MIGRATIONS
from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.profile.scripts import created_by, without_comments

SQL = queries("dependents")
_MADE_FOR_WATCHES = re.compile(r"(scanner_)?watch_[0-9a-f]{16}|inbox_(level|missed)_\d+")
_SETTING = re.compile(r"(?i)\b(current_setting|set_config)\s*\(\s*'[^']*'")


class Dependent(NamedTuple):
    kind: str
    name: str
    cure: str  # the statement that removes it


async def dependents(tx: Transaction) -> list[Dependent]:
    """A trigger comes before its function, so the cures can be run in this order."""
    members = await tx.fetch(SQL["members"])
    found = [Dependent(*row) for row in await tx.fetch(SQL["recorded"])]
    names = [member["name"] for member in members]
    for function in await tx.fetch(SQL["functions"]):
        body = without_comments(function["body"]) if function["is_sql"] else function["body"]
        if _uses(body, names, qualified=not function["searched"]):
            found += [_dropped("trigger", trigger) for trigger in function["triggers"]]
            found.append(_dropped(function["type"], function["identity"]))
    ours = _own_names()
    for name, kind, identity in members:
        if name not in ours and not _MADE_FOR_WATCHES.fullmatch(name):
            cure = f"ALTER {kind.upper()} {identity} SET SCHEMA public"
            found.append(Dependent(kind, identity, cure))
    return sorted(dict.fromkeys(found), key=lambda each: each.kind in ("function", "procedure"))


def _dropped(kind: str, identity: str) -> Dependent:
    return Dependent(kind, identity, f"DROP {kind.upper()} {identity}")


def _uses(body: str, names: Sequence[str], *, qualified: bool) -> bool:
    """Strings count, since a body may execute them. The name of a setting does not."""
    schema = r'scanner"?\s*\.\s*"?' if qualified else ""
    pattern = rf"(?i)(?<![\w$]){schema}(?:{'|'.join(map(re.escape, names))})(?![\w$])"
    return bool(re.search(pattern, _SETTING.sub("", body)))


def _own_names() -> set[str]:
    made = (name for path in MIGRATIONS for name in created_by(path.read_text(encoding="utf-8")))
    return {"migrations", "journal_rows", *(name.partition(" scanner.")[2] for name in made)}
