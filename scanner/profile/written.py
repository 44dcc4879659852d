"""The tables that each part of a profile writes."""

from collections.abc import Iterator
from typing import NamedTuple

from scanner.db.lexer import Kind, tokens
from scanner.profile.model import Profile
from scanner.profile.names import dotted_names
from scanner.profile.sources import Derived

_KINDS = ("wrong", "missing", "extra")
_BEFORE_A_TARGET = (["insert", "into"], ["delete", "from"], ["merge", "into"])
_NO_STATEMENT = ("for", "key", "do", "then")  # as in FOR UPDATE and DO UPDATE


class Named(NamedTuple):
    schema: str | None  # None if the search path decides
    name: str

    @classmethod
    def first_in(cls, text: str) -> "Named":
        *schema, name = next(dotted_names([text]), [""])
        return cls(schema[0] if schema else None, name)


def tables_written(profile: Profile) -> dict[str | None, set[Named]]:
    """By source. Under None are those of a repair in place, which retries and the like run too."""
    repaired = _repaired(profile)
    written: dict[str | None, set[Named]] = {None: repaired}
    for name, source in profile.all_sources.items():
        actions = {profile.action_of(source, kind) for kind in _KINDS}
        written[name] = set(repaired) if "request" in actions else set()
        if isinstance(source, Derived) and "write" in actions:
            written[name].add(Named.first_in(source.table))
    return written


def _repaired(profile: Profile) -> set[Named]:
    """A repair that only calls a function is taken to write the tables that it is asked about."""
    if not (profile.repair and profile.repair.in_place):
        return set()
    if targets := {table for hook in profile.repair.sql for table in _targets(hook.text)}:
        return targets
    asking = [s for s in profile.all_sources.values() if profile.action_of(s) == "request"]
    return {Named.first_in(each.table) for each in (profile.owners, *asking) if each}


def _targets(statement: str) -> Iterator[Named]:
    code = [token for token in tokens(statement) if token.kind is not Kind.COMMENT]
    words = ["", *(token.folded if token.kind is Kind.WORD else "" for token in code)]
    for n in range(1, len(code)):
        before, word = words[n - 1], words[n]
        if [before, word] in _BEFORE_A_TARGET or (word == "update" and before not in _NO_STATEMENT):
            first = n + 1 if words[n + 1] == "only" else n
            yield Named.first_in(" ".join(token.text for token in code[first : first + 3]))
