"""An application's statement with its data taken out, so that it can be kept and shown.

The text may have been cut off anywhere. Whatever cannot be read for sure is dropped.
"""

import re
from functools import lru_cache

_LONGEST = 1000
_PIECE = re.compile(
    r"""
    (?P<comment> --[^\n\r]* | /\* (?:(?!/\*).)*? \*/ )
    | (?P<literal>
        (?<![\w$]) [eE]'(?:[^'\\]|\\.|'')*+'
        # A quote after a backslash may or may not end a plain string: that depends on a setting.
        | (?:(?<![\w$])(?:[bBxXnN]|[uU]&))? '(?:[^'\\]|\\[^']|'')*+'
        | (?<![\w$]) (?P<tag> \$(?:[^\W\d]\w*)?\$ ) .*? (?P=tag)
        | (?<![\w$]) (?: \$\d+ | \.?\d[\w.]*(?:(?<=[eE])[+-]\d+)? | (?i:true|false)\b ) )
    | (?P<name> "[^"]*" )
    | (?P<unclosed> (?: /\* | ['"] | (?<![\w$]) \$(?:[^\W\d]\w*)?\$ ) .* )
    """,
    re.VERBOSE | re.DOTALL,
)
_ITEM = r"(?:-? ?\?|null|default)(?: ?:: ?[\w\" .]+(?:\[\])?)?"
_FOLDS = [
    (re.compile(pattern, re.IGNORECASE), folded)
    for pattern, folded in (
        (r"([=<>(,*/+] ?)- ?\?", r"\1?"),
        (rf"(\bin ?|\bvalues ?|\) ?, ?|\( ?)\( ?{_ITEM}(?: ?, ?{_ITEM})*+ ?\)", r"\1(...)"),
        (rf"\( ?{_ITEM}(?: ?, ?{_ITEM})++ ?\)", "(...)"),
        (rf"(\barray ?)\[ ?{_ITEM}(?: ?, ?{_ITEM})*+ ?\]", r"\1[...]"),
        (rf"\( ?{_ITEM}(?: ?, ?{_ITEM})*+[ ,]*$", "(...)"),  # a list that was cut off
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

    def replacement(piece: re.Match[str]) -> str:
        if piece["comment"]:
            origins.update(dict.fromkeys(map(_origin, _ORIGIN.finditer(piece[0]))))
            return " "
        return piece[0] if piece["name"] else "?"

    text = " ".join(_PIECE.sub(replacement, statement).split()).rstrip("; ")
    for pattern, folded in _FOLDS if "(" in text or "[" in text or "?" in text else ():
        text = pattern.sub(folded, text)
    if len(text) > _LONGEST:
        text = text[:_LONGEST] + "..."
    return text + f" /* {', '.join(list(origins)[:8])} */" * bool(origins)


def without_ids(name: str) -> str:
    """An `application_name` or a route often holds a process's or a row's id."""
    return _ID.sub("?", name)


def _origin(found: re.Match[str]) -> str:
    if not found["tag"]:
        return found[0]
    return f"{found['tag']}={without_ids(found['value'].replace('%2F', '/'))}"
