"""Reading a script of SQL for the names in it. PostgreSQL does the real parsing."""

import re

from scanner.db.lexer import Kind, pieces

_NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'
_QUALIFIED = rf"{_NAME}(?:\.{_NAME})?"
_CREATE = re.compile(
    rf"""\b create \s+ (?:or\s+replace\s+)? (?:(?:unique|unlogged|constraint|recursive)\s+)?
    (?P<kind> (?:materialized\s+)?view | (?:event\s+)?trigger | (?:foreign\s+)?table | function
        | procedure | index | sequence | schema | type | domain | policy | rule | extension
        | statistics | aggregate | publication | role )
    \s+ (?:concurrently\s+)? (?:if\s+not\s+exists\s+)? (?P<name> (?:on\s+)? {_QUALIFIED} )""",
    re.VERBOSE | re.IGNORECASE,
)


def without_comments(script: str) -> str:
    """A dollar-quoted string is taken for a function's body, and loses its own comments too."""
    kept = []
    for piece in pieces(script):
        if piece.kind is Kind.COMMENT and piece.closed:
            kept.append(" ")
        elif piece.is_dollar_quoted and piece.closed:
            kept.append(f"{piece.opening} {without_comments(piece.inside)} {piece.opening}")
        else:
            kept.append(piece.text)
    return "".join(kept)


def created_by(script: str) -> list[str]:
    """What its CREATE statements name, as in `index posts_by_member`."""
    found = _CREATE.finditer(without_comments(script))
    return list(dict.fromkeys(" ".join([*m["kind"].lower().split(), m["name"]]) for m in found))
