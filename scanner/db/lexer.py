"""Splitting SQL text by PostgreSQL's rules for quotes and comments. It parses nothing.

`pieces` sets comments, strings and quoted names apart from the code between them, and `tokens`
splits that code further. Neither raises: what is never closed runs to the end of the text, and
says so. `standard_conforming_strings` is taken to be on, as it is by default.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

LETTER = r"A-Za-z_\x80-\U0010ffff"  # to PostgreSQL, every character outside ASCII is a letter
OUTSIDE_A_WORD = rf"(?<![{LETTER}0-9$])"

_OPENING = re.compile(
    rf"""
    (?= [-/"'$eEbBxXnNuU] )  # only for speed
    (?: (?P<line_comment> -- )
      | (?P<block_comment> /\* )
      | (?P<quoted_name> " )
      | (?P<escape_string> {OUTSIDE_A_WORD} [eE]' )
      | (?P<string> (?: {OUTSIDE_A_WORD} (?:[bBxXnN]|[uU]&) )? ' )
      | (?P<dollar_string> {OUTSIDE_A_WORD} \$ (?:[{LETTER}][{LETTER}0-9]*+)? \$ ) )
    """,
    re.VERBOSE,
)
# What follows each opening, up to and with its closing.
_REST = {
    "line_comment": re.compile(r"[^\n\r]*"),
    "quoted_name": re.compile(r'(?:[^"]++|"")*+"'),
    "string": re.compile(r"(?:[^']++|'')*+'"),
    "escape_string": re.compile(r"(?:[^'\\]++|\\.|'')*+'", re.DOTALL),
}
_COMMENT_MARK = re.compile(r"/\*|\*/")
# A string that follows an E'' string on a later line continues it, and so has its escapes.
_TO_A_CONTINUATION = re.compile(r"[ \t\f]*+(?:--[^\n\r]*+)?[\n\r](?:\s|--[^\n\r]*+)*+(?=')")
_IN_CODE = re.compile(
    r"(?P<parameter>\$\d+) | (?P<word>(?!\$)(?:[\w$]|[^\x00-\x7f\s])++) | (?P<symbol>\S)",
    re.VERBOSE,
)


class Kind(Enum):
    COMMENT = auto()
    STRING = auto()
    QUOTED_NAME = auto()
    CODE = auto()  # all between those three. `tokens` gives the kinds below in its place
    WORD = auto()  # a keyword, a name without quotes, or digits
    PARAMETER = auto()  # such as $1
    SYMBOL = auto()  # any other single character


_KINDS = {
    "line_comment": Kind.COMMENT,
    "block_comment": Kind.COMMENT,
    "quoted_name": Kind.QUOTED_NAME,
    "escape_string": Kind.STRING,
    "string": Kind.STRING,
    "dollar_string": Kind.STRING,
    "parameter": Kind.PARAMETER,
    "word": Kind.WORD,
    "symbol": Kind.SYMBOL,
}


class Token(NamedTuple):
    kind: Kind
    text: str
    start: int
    opening: str = ""  # of a comment, a string or a quoted name: such as --, E' or $body$
    closed: bool = True

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def folded(self) -> str:
        """A word as PostgreSQL reads it, with ASCII letters in lower case. Others are unchanged."""
        return self.text.encode().lower().decode() if self.kind is Kind.WORD else self.text

    @property
    def is_dollar_quoted(self) -> bool:
        return self.opening.startswith("$")

    @property
    def is_escape_string(self) -> bool:
        return self.opening in ("e'", "E'")

    @property
    def inside(self) -> str:
        """What stands between its opening and its closing, with any escapes as written."""
        rest = self.text[len(self.opening) :]
        if not self.closed or self.opening in ("", "--"):
            return rest
        if self.is_dollar_quoted:
            return rest.removesuffix(self.opening)
        return rest.removesuffix("*/") if self.kind is Kind.COMMENT else rest[:-1]


def pieces(text: str) -> Iterator[Token]:
    """The comments, strings and quoted names, and the code between. Joined, they are the text."""
    position = 0
    continuation = None  # where a string would continue the last E'' string
    while opening := _OPENING.search(text, position):
        start, form = opening.start(), str(opening.lastgroup)
        if start > position:
            yield Token(Kind.CODE, text[position:start], position)
        if start == continuation:
            form = "escape_string"
        end = _end_of(form, opening, text)
        position = len(text) if end is None else end
        yield Token(_KINDS[form], text[start:position], start, opening[0], end is not None)
        if form == "escape_string" and (gap := _TO_A_CONTINUATION.match(text, position)):
            continuation = gap.end()
    if position < len(text):
        yield Token(Kind.CODE, text[position:], position)


def tokens(text: str) -> Iterator[Token]:
    """Everything in the text but its white space, comments included."""
    for piece in pieces(text):
        if piece.kind is Kind.CODE:
            for found in _IN_CODE.finditer(text, piece.start, piece.end):
                yield Token(_KINDS[str(found.lastgroup)], found[0], found.start())
        else:
            yield piece


def words_of(text: str) -> Iterator[str]:
    """The text of every token but the comments, with words folded to lower case."""
    return (token.folded for token in tokens(text) if token.kind is not Kind.COMMENT)


def _end_of(form: str, opening: re.Match[str], text: str) -> int | None:
    """The offset after the closing that matches this opening, or None if there is none."""
    if form == "dollar_string":
        closing = text.find(opening[0], opening.end())
        return None if closing < 0 else closing + len(opening[0])
    if form == "block_comment":
        depth = 1
        for mark in _COMMENT_MARK.finditer(text, opening.end()):
            depth += 1 if mark[0] == "/*" else -1
            if depth == 0:
                return mark.end()
        return None
    rest = _REST[form].match(text, opening.end())
    return rest.end() if rest else None
