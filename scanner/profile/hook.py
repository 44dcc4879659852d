"""A profile's SQL statement, taken apart just enough to put the scanner's relation in front.

The hook's own WITH list stays at the top level, since PostgreSQL allows a data-modifying CTE
nowhere else.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from scanner.db import lexer
from scanner.db.lexer import Kind
from scanner.db.sql import Sql

_QUERIES = ("select", "values", "table", "(")
_WRITES = ("insert", "update", "delete")
_BEFORE_A_BODY = ("as", "materialized")


class _Token(NamedTuple):
    word: str
    start: int
    end: int


class Excerpt(str):
    """A piece of a hook that remembers where it came from, so that errors can point there."""

    hook: "Hook"
    start: int


class Spot(NamedTuple):
    """A position in a hook's own text."""

    hook: "Hook"
    offset: int

    def __str__(self) -> str:
        return f"{place(self.hook.text, self.offset)} of {self.hook.file or 'the SQL'}"


def spot_of(error: Exception, statement: Sql | None) -> Spot | None:
    """Where PostgreSQL's error about this statement points, if that is within a hook."""
    position = getattr(error, "position", None)
    found = statement.part_at(int(position) - 1) if position and statement else None
    if not found:
        return None
    part, offset = found
    return Spot(part.hook, part.start + offset) if isinstance(part, Excerpt) else None


@dataclass(frozen=True)
class Hook:
    text: str
    recursive: bool
    ctes: slice | None
    main: slice
    returns_rows: bool
    file: Path | None = None  # None if it was written in the profile itself

    def __hash__(self) -> int:
        return hash(self.text)

    @classmethod
    def parse(cls, text: str) -> "Hook":
        """Raises ValueError unless the text is one SELECT, INSERT, UPDATE or DELETE."""
        tokens = one_statement(text)
        words = [token.word for token in tokens]
        recursive = words[:2] == ["with", "recursive"]
        first, ctes = 0, None
        if words[0] == "with":
            first_cte = 2 if recursive else 1
            first = _end_of_ctes(words, first_cte)
            ctes = slice(tokens[first_cte].start, tokens[first - 1].end)
        if words[first] not in _QUERIES + _WRITES:
            raise ValueError("must be one SELECT, INSERT, UPDATE or DELETE")
        returns_rows = words[first] in _QUERIES or "returning" in words[first:]
        return cls(text, recursive, ctes, slice(tokens[first].start, tokens[-1].end), returns_rows)

    @classmethod
    def parse_condition(cls, text: str) -> "Hook":
        """A `where`: an expression, and not a whole statement."""
        tokens = one_statement(text)
        first = tokens[1] if tokens[0].word == "where" and tokens[1:] else tokens[0]
        return cls(text, False, None, slice(first.start, tokens[-1].end), False)

    def writes(self) -> bool:
        """Whether it, or a part of its WITH list, is an INSERT, UPDATE, DELETE or MERGE."""
        tokens = one_statement(self.text)
        starts = [tokens[0].word]
        if starts == ["with"]:
            words = [token.word for token in tokens]
            main = _end_of_ctes(words, 1)
            bodies = (t for n, t in enumerate(tokens[:main]) if words[n - 1] in _BEFORE_A_BODY)
            inner = (self.text[t.start + 1 : t.end - 1] for t in bodies if t.word == "(")
            starts = [words[main], *(one_statement(body)[0].word for body in inner)]
        return any(word in (*_WRITES, "merge") for word in starts)

    def mentions(self, name: str) -> bool:
        """Whether the word is anywhere in it, if only in a comment."""
        return bool(re.search(rf"(?i)\b{name}\b", self.text))

    def defines(self, name: str) -> bool:
        """Whether its own WITH list has a part of this name."""
        tokens = [token for token in one_statement(self.text) if token.start < self.main.start]
        return any(
            before.word in ("with", "recursive", ",")
            and (token.word == name or self.text[token.start : token.end] == f'"{name}"')
            for before, token in pairwise(tokens)
        )

    def subquery(self) -> Sql:
        return Sql.concat("(", self.alone(), ")")

    def condition(self) -> Sql:
        return Sql.concat("(", self._excerpt(self.main), ")")

    def alone(self) -> Sql:
        """The statement as it was written, for one that reads no relation of the scanner's."""
        return Sql.concat(self._excerpt(slice(0, self.main.stop)))

    def statement(self, relation: Sql) -> Sql:
        """The whole statement, with the CTEs in `relation` ahead of its own."""
        return Sql.concat(self._head(relation), "\n", self._excerpt(self.main))

    def as_result(self, relation: Sql) -> Sql:
        """A WITH list that ends in `scanner_result`, for the engine to select from."""
        main = self._excerpt(self.main)
        return Sql.concat(
            self._head(relation), ",\nscanner_result as materialized (\n", main, "\n)"
        )

    def _excerpt(self, part: slice) -> Excerpt:
        excerpt = Excerpt(self.text[part])
        excerpt.hook, excerpt.start = self, part.start
        return excerpt

    def _head(self, relation: Sql) -> Sql:
        own = [self._excerpt(self.ctes)] if self.ctes else []
        keyword = "with recursive " if self.recursive else "with "
        return Sql.concat(keyword, Sql.join(",\n", [relation, *own]))


def one_statement(text: str) -> list[_Token]:
    tokens = list(_top_level(text))
    while tokens and tokens[-1].word == ";":
        tokens.pop()
    if not tokens:
        raise ValueError("has no SQL in it")
    if any(token.word == ";" for token in tokens):
        raise ValueError("has more than one statement")
    return tokens


def _end_of_ctes(words: list[str], position: int) -> int:
    try:
        while True:
            position = words.index("(", words.index("as", position + 1)) + 1
            if words[position] == "search":
                position = words.index("set", position) + 2
            if words[position] == "cycle":
                position = words.index("using", position) + 2
            if words[position] != ",":
                return position
            position += 1
    except (ValueError, IndexError):
        raise ValueError("has a WITH that is not followed by a statement") from None


def _top_level(text: str) -> Iterator[_Token]:
    """The tokens outside parentheses. A whole parenthesised group is the one token `(`."""
    opened: list[int] = []
    for token in lexer.tokens(text):
        if not token.closed:
            what = "comment" if token.kind is Kind.COMMENT else "quote"
            raise ValueError(f"has an unclosed {what} at {place(text, token.start)}")
        if token.kind is Kind.PARAMETER:
            where = place(text, token.start)
            raise ValueError(f"has {token.text} at {where}, but hooks take no parameters")
        if token.text == "(":
            opened.append(token.start)
        elif token.text == ")":
            if not opened:
                raise ValueError(f"has an unmatched ) at {place(text, token.start)}")
            start = opened.pop()
            if not opened:
                yield _Token("(", start, token.end)
        elif not opened and token.kind is not Kind.COMMENT:
            yield _Token(token.text.lower(), token.start, token.end)
    if opened:
        raise ValueError(f"has an unclosed ( at {place(text, opened[-1])}")


def place(text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"line {line}, column {column}"
