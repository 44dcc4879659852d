"""An application's statement with its data taken out, so that it can be kept and shown.

The text may have been cut off anywhere. Whatever cannot be read for sure is dropped.
"""

import re
from functools import lru_cache

_LONGEST = 1000
_LETTER = r"A-Za-z_\x80-\U0010ffff"  # to PostgreSQL, all that is not ASCII is one
_START = rf"(?<![{_LETTER}0-9$])"
_TAG = rf"\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$"
_PIECE = re.compile(
    rf"""
    (?P<comment> --[^\n\r]* | /\* )
    | (?P<literal>
        {_START} [eE]'(?:[^'\\]|\\.|'')*+'
        # A quote after a backslash may or may not end a plain string: that depends on a setting.
        | (?:{_START}(?:[bBxXnN]|[uU]&))? '(?:[^'\\]|\\[^']|'')*+'
        | {_START} (?P<tag> {_TAG} ) .*? (?P=tag)
        | {_START} (?: \$\d+ | \.?\d[\w.]*(?:(?<=[eE])[+-]\d+)? | (?i:true|false)\b ) )
    | (?P<name> "[^"]*" )
    | (?P<unclosed> (?: ['"] | {_START} {_TAG} ) .* )
    """,
    re.VERBOSE | re.DOTALL,
)
_NESTING = re.compile(r"/\*|\*/")
_ITEM = r"(?:-? ?\?|null|default)(?: ?:: ?[\w\" .]+(?:\[\])?)?"
_CUT_OFF = rf"{_ITEM}(?: ?, ?{_ITEM})*+(?:[ ,:][^()\[\]]{{0,20}})?$"  # perhaps within an item
_FOLDS = [
    (re.compile(pattern, re.IGNORECASE), folded)
    for pattern, folded in (
        (r"([=<>(,*/+] ?)- ?\?", r"\1?"),
        (rf"(\bin ?|\bvalues ?|\) ?, ?|\( ?)\( ?{_ITEM}(?: ?, ?{_ITEM})*+ ?\)", r"\1(...)"),
        (rf"\( ?{_ITEM}(?: ?, ?{_ITEM})++ ?\)", "(...)"),
        (rf"(\barray ?)\[ ?{_ITEM}(?: ?, ?{_ITEM})*+ ?\]", r"\1[...]"),
        (rf"\( ?{_CUT_OFF}", "(...)"),
        (rf"(\barray ?)\[ ?{_CUT_OFF}", r"\1[...]"),
        (r"(\((?:[^()]|\([^()]*\)){0,300}+\))(?: ?, ?\1)++(?: ?, ?(?:\(.*)?$)?", r"\1"),
        (r"( when .{1,200}? then [^ ]+)\1++", r"\1"),
    )
]
_TAGS = (
    "application|controller|namespaced_controller|action|route|job|task|file|line|source_location"
)
_ORIGIN = re.compile(
    rf"""
    (?<![\w-]) (?P<tag> (?i:{_TAGS}) ) \s*[:=]\s* '? (?P<value> [\w./:%\#<>{{}}-]{{1,120}} )
    | (?<![^\s,(]) [\w./-]{{1,120}} \.(?:rb|py|js|ts|go|php|java|kt|cs|ex|exs|rs|sql) \b (?::\d+)?
    | \b [A-Z][\w:]{{0,80}} (?:Controller|Job|Worker|Task) \b (?:[\#.]\w+)?
    """,
    re.VERBOSE,
)
_ID = re.compile(r"(?i)[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{16,}|(?<![:\d])\d{4,}|(?<=/)\d+\b")


@lru_cache(maxsize=1024)
def masked(statement: str) -> str:
    """`delete from t where id in (1, 2) /* job=Purge */` keeps its comment, and has `in (...)`."""
    origins: dict[str, None] = {}
    kept, end = [], 0
    while piece := _PIECE.search(statement, end):
        kept.append(statement[end : piece.start()])
        closed = _end_of_comment(statement, piece.start()) if piece[0] == "/*" else piece.end()
        end = closed or len(statement)
        if piece["comment"] and closed:
            found = _ORIGIN.finditer(statement[piece.start() : end])
            origins.update(dict.fromkeys(map(_origin, found)))
            kept.append(" ")
        else:
            kept.append(piece["name"] or "?")
    text = " ".join("".join([*kept, statement[end:]]).split()).rstrip("; ")
    for pattern, folded in _FOLDS if "(" in text or "[" in text or "?" in text else ():
        text = pattern.sub(folded, text)
    if len(text) > _LONGEST:
        text = text[:_LONGEST] + "..."
    return text + f" /* {', '.join(list(origins)[:8])} */" * bool(origins)


def without_ids(name: str) -> str:
    """An `application_name` or a route often holds a process's or a row's id."""
    return _ID.sub("?", name)


def _end_of_comment(statement: str, start: int) -> int | None:
    depth = 0
    for mark in _NESTING.finditer(statement, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return None


def _origin(found: re.Match[str]) -> str:
    if not found["tag"]:
        return found[0]
    return f"{found['tag']}={without_ids(found['value'].replace('%2F', '/'))}"
