"""Whether a check depends on columns of `page` that it does not name. In doubt, it does."""

from collections.abc import Collection, Sequence

from scanner.db.lexer import words_of

_BEFORE_A_STAR = ("select", "distinct", "all", "returning", ",")
_AFTER_A_STAR = ("from", ",")
# What can follow a table that has no alias.
_NO_ALIAS = {
    *("", ",", ")", ";", "where", "join", "inner", "left", "right", "full", "cross", "on", "using"),
    *("group", "order", "having", "window", "limit", "offset", "fetch", "for", "returning"),
    *("union", "except", "intersect"),
}


def names_in(text: str) -> set[str]:
    return set(map(_name, words_of(text)))


def uses_whole_rows(text: str, columns: Collection[str]) -> bool:
    """As do `to_jsonb(p)`, `select * from page`, `page p (a, b)` and a natural join."""
    words = ["", *words_of(text), "", "", ""]
    if "natural" in words or any(words[n : n + 2] == ["u", "&"] for n in range(len(words))):
        return True  # the second is a name in Unicode escapes
    aliases, declared = {"page"}, set()
    for n, word in enumerate(words):
        if _name(word) != "page" or words[n + 1] == "." or words[n - 1] == ".":
            continue
        if words[n - 1] not in ("from", "join", "using", ",") or not _in_from_list(words, n):
            return True
        declared.add(n)
        at = n + 1 + (words[n + 1] == "as")
        if words[at] not in _NO_ALIAS:
            if "(" in words[at : at + 2]:
                return True
            aliases.add(_name(words[at]))
            declared.add(at)
    for n, word in enumerate(words):
        if _name(word) in aliases and n not in declared and words[n - 1] != ".":
            if words[n + 1] != "." or _name(words[n + 2]) not in columns:
                return True
        elif _is_bare_star(words, n) and "page" in map(_name, _rest_of_query(words, n)):
            return True
    return False


def _name(word: str) -> str:
    return word[1:-1].replace('""', '"') if word.startswith('"') else word


def _is_bare_star(words: Sequence[str], n: int) -> bool:
    """One that is neither a product, nor in count(*), nor after a table's name."""
    if words[n] != "*" or words[n - 1] == ".":
        return False
    return words[n - 1] in _BEFORE_A_STAR or words[n + 1] in _AFTER_A_STAR


def _rest_of_query(words: Sequence[str], start: int) -> list[str]:
    """The words from here to the end of these parentheses, leaving out those in deeper ones."""
    depth, rest = 0, []
    for word in words[start:]:
        depth += (word == "(") - (word == ")")
        if depth < 0:
            break
        if depth == 0:
            rest.append(word)
    return rest


def _in_from_list(words: Sequence[str], n: int) -> bool:
    """Whether the word is directly in a FROM: not in a select list, a call or a nested join."""
    depth = 0
    for before in range(n - 1, 0, -1):
        word = words[before]
        depth += (word == ")") - (word == "(")
        if depth < 0 or (depth == 0 and word in ("select", "by", "returning")):
            return False
        if depth == 0 and word == "from":
            return words[before - 1] != "distinct"
    return False
