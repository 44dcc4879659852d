"""An application's statement with its data taken out, so that it can be kept and shown.

The text may have been cut off anywhere. Whatever cannot be read for sure is dropped.
"""

import re
from functools import lru_cache
from urllib.parse import unquote

from scanner.db.lexer import OUTSIDE_A_WORD, Kind, Token, pieces

_LONGEST = 1000
_MOST_ORIGINS = 8
# A parameter, a number or a boolean.
_UNQUOTED_VALUE = re.compile(
    rf"(?=[$.\dtTfF]){OUTSIDE_A_WORD}(?:\$\d+|\.?\d[\w.]*(?:(?<=[eE])[+-]\d+)?|(?i:true|false)\b)"
)
_ESCAPED_QUOTE = re.compile(r"(?<!\\)(?>(?:\\\\)*)\\'")
_ITEM = r"(?:-? ?\?|null|default)(?: ?:: ?[\w\" .]+(?:\[\])?)?"
# Atomic groups, since before Python 3.11.5 a possessive group can keep a part of its failed turn.
_MORE = rf"(?>(?: ?, ?{_ITEM})*)"
_CUT_OFF = rf"{_ITEM}{_MORE}(?:[ ,:][^()\[\]]{{0,20}})?$"  # perhaps within an item
_FOLDS = [
    (re.compile(pattern, re.IGNORECASE), folded)
    for pattern, folded in (
        (r"([=<>(,*/+] ?)- ?\?", r"\1?"),
        (rf"(\bin ?|\bvalues ?|\) ?, ?|\( ?)\( ?{_ITEM}{_MORE} ?\)", r"\1(...)"),
        (rf"\( ?{_ITEM}(?>(?: ?, ?{_ITEM})+) ?\)", "(...)"),
        (rf"(\barray ?)\[ ?{_ITEM}{_MORE} ?\]", r"\1[...]"),
        (rf"\( ?{_CUT_OFF}", "(...)"),
        (rf"(\barray ?)\[ ?{_CUT_OFF}", r"\1[...]"),
        (r"(\((?>(?:[^()]|\([^()]*\)){0,300})\))(?>(?: ?, ?\1)+)(?: ?, ?(?:\(.*)?$)?", r"\1"),
        (r"( when .{1,200}? then [^ ]+)(?>\1+)", r"\1"),
    )
]
_TAGS = (
    "application|controller|namespaced_controller|action|route|job|task|file|line|source_location"
)
_ORIGIN = re.compile(
    rf"""
    (?<![\w-]) (?P<tag> (?i:{_TAGS}) ) \s*[:=]\s* '? (?P<value> [\w./:%\#<>{{}}@-]{{1,400}} )
    | (?<![^\s,(]) [\w./-]{{1,120}} \.(?:rb|py|js|ts|go|php|java|kt|cs|ex|exs|rs|sql) \b (?::\d+)?
    | \b [A-Z][\w:]{{0,80}} (?:Controller|Job|Worker|Task) \b (?:[\#.]\w+)?
    """,
    re.VERBOSE,
)
_ID = re.compile(r"(?i)[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{16,}|(?<![:\d])\d{4,}|(?<=/)\d+\b")
# Of a tag's decoded value, the start that is a name, a path or a route's pattern. A query is not.
_NAME = re.compile(r"(?:\(\?P|[\w ./:#<>{}\[\]()^$+\\@-])*")
_ADDRESS = re.compile(r"(?<![^/ :])[^/ :@]+@[^/ :]+")
_LINE = re.compile(r"(\.[a-z]{1,5}:\d{1,6}(?::\d{1,3})?)(?::in\b.*)?$")
_LONGEST_VALUE = 120


@lru_cache(maxsize=1024)
def masked(statement: str) -> str:
    """`delete from t where id in (1, 2) /* job=Purge */` keeps its comment, and has `in (...)`."""
    origins: list[str] = []
    kept = []
    for piece in pieces(statement):
        if piece.kind is Kind.CODE:
            kept.append(_UNQUOTED_VALUE.sub("?", piece.text))
        elif not piece.closed or _end_is_in_doubt(piece):
            kept.append("?")
            break
        elif piece.kind is Kind.STRING:
            kept.append("?")
        elif piece.kind is Kind.COMMENT:
            origins += map(_origin, _ORIGIN.finditer(piece.text))
            kept.append(" ")
        else:
            kept.append(piece.text)
    text = _with_lists_folded(" ".join("".join(kept).split()).rstrip("; "))
    if len(text) > _LONGEST:
        text = text[:_LONGEST] + "..."
    if origins:
        distinct = list(dict.fromkeys(origins))
        text += f" /* {', '.join(distinct[:_MOST_ORIGINS])} */"
    return text


def without_ids(name: str) -> str:
    """An `application_name` or a route often holds a process's or a row's id."""
    return _ID.sub("?", name)


def _end_is_in_doubt(piece: Token) -> bool:
    """Whether `\\'` ends a plain string depends on the session's `standard_conforming_strings`."""
    if "\\'" not in piece.text or piece.kind is not Kind.STRING:
        return False
    if piece.is_escape_string or piece.is_dollar_quoted:
        return False
    return bool(_ESCAPED_QUOTE.search(piece.text))


def _with_lists_folded(text: str) -> str:
    """Statements that differ only in how many values they list become the same text."""
    if "(" in text or "[" in text or "?" in text:
        for pattern, folded in _FOLDS:
            text = pattern.sub(folded, text)
    return text


def _origin(found: re.Match[str]) -> str:
    if not found["tag"]:
        return found[0]
    # sqlcommenter's values are URL-encoded, and Python's has each % doubled for the driver.
    decoded = unquote(found["value"].replace("%%", "%"))
    value = _ADDRESS.sub("?", _NAME.findall(decoded)[0].strip())
    if found["tag"].lower() == "line" and re.fullmatch(r"\d{1,6}", value):
        return f"{found['tag']}={value}"
    name, line = (value[: at.start()], at[1]) if (at := _LINE.search(value)) else (value, "")
    name = re.sub(r"\d{4,}", "?", without_ids(name))
    return f"{found['tag']}={name[:_LONGEST_VALUE] or '?'}{line}"
