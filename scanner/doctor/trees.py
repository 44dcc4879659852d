"""Reading a tree as PostgreSQL prints it for debugging: `{NAME :field value ...}`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(r"[{}()]|(?:\\.|[^\s{}()\\])+")


@dataclass
class Tree:
    kind: str
    words: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by field
    children: list["Tree"] = field(default_factory=list)  # of a call, its arguments

    def number(self, *fields: str) -> int | None:
        """The value of the first of these fields that it has."""
        return next((int(self.words[name][0]) for name in fields if name in self.words), None)

    def walk(self) -> Iterator["Tree"]:
        yield self
        for child in self.children:
            yield from child.walk()


def parse_tree(text: str) -> Tree:
    tokens, name = iter(_TOKEN.findall(text)), ""
    opened = [Tree("")]
    for token in tokens:
        if token == "{":
            child = Tree(next(tokens))
            opened[-1].children.append(child)
            opened.append(child)
        elif token == "}":
            opened.pop()
        elif token.startswith(":"):
            name = token[1:]
        else:
            opened[-1].words[name].append(token)
    return opened[0]
