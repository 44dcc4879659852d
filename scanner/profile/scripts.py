"""Reading a script of SQL for the names in it. PostgreSQL does the real parsing."""

import re

_NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'
_QUALIFIED = rf"{_NAME}(?:\.{_NAME})?"
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_CREATE = re.compile(
    rf"""\b create \s+ (?:or\s+replace\s+)? (?:(?:unique|unlogged|constraint|recursive)\s+)?
    (?P<kind> (?:materialized\s+)?view | (?:event\s+)?trigger | (?:foreign\s+)?table | function
        | procedure | index | sequence | schema | type | domain | policy | rule | extension
        | statistics | aggregate | publication | role )
    \s+ (?:concurrently\s+)? (?:if\s+not\s+exists\s+)? (?P<name> (?:on\s+)? {_QUALIFIED} )""",
    re.VERBOSE | re.IGNORECASE,
)


def without_comments(script: str) -> str:
    return _QUOTED_OR_COMMENT.sub(lambda found: found[1] or " ", script)


def created_by(script: str) -> list[str]:
    """What its CREATE statements name, as in `index posts_by_member`."""
    found = _CREATE.finditer(without_comments(script))
    return list(dict.fromkeys(" ".join([*m["kind"].lower().split(), m["name"]]) for m in found))
