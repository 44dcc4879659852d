"""Values as people read them."""

import json
import re
from collections.abc import Mapping, Sequence
from os.path import commonprefix

_Values = Mapping[str, str | None]
_LONGEST_VALUE = 200
_LEAD = 40  # characters shown before the first that differs
MOST_NULL_KEYS = 100_000  # that one page counts, so a total that reaches it may be too low


def age(seconds: float | None) -> str:
    if seconds is None:
        return "never"
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f}{unit}"
    return f"{seconds:.0f}s"


def printable(text: str) -> str:
    """Text from the database, with no power over the terminal or the line it is on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def key_words(key: _Values | None, owner: str | None = None) -> str:
    """A row's key, as in `id=7`; or, for a finding that has none, its owner."""
    if key is None:
        return owner or ""
    return ", ".join(f"{name}={value_words(value)}" for name, value in key.items()) or "the row"


def value_words(text: str | None) -> str:
    """A stored value, cut short if long, and quoted if it could be mistaken for NULL or several."""
    if text is None:
        return "NULL"
    if len(text) > _LONGEST_VALUE:
        return repr(text[:_LONGEST_VALUE] + "...")
    plain = re.fullmatch(r"[\w.:+/-]+( [0-9][\w.:+-]*)?", text) and text.upper() != "NULL"
    return text if plain else repr(text)


def pair_words(one: str | None, other: str | None) -> tuple[str, str]:
    """Two values of a column. Long ones are shown from just before they first differ."""
    if one and other and max(len(one), len(other)) > _LONGEST_VALUE:
        shared = len(commonprefix([one, other]))  # noqa: RUF071 (these are no paths)
        if shared > _LONGEST_VALUE - _LEAD and one != other:
            one, other = f"...{one[shared - _LEAD :]}", f"...{other[shared - _LEAD :]}"
    return value_words(one), value_words(other)


def difference_words(kind: str, key: _Values, stored: _Values, expected: _Values) -> str:
    """A finding of a declared entry, as in `id=7: total is 3, expected 4`."""
    if kind == "wrong":
        pairs = {name: pair_words(stored.get(name), value) for name, value in expected.items()}
        words = "; ".join(f"{name} is {old}, expected {new}" for name, (old, new) in pairs.items())
    elif kind == "missing":
        words = "missing" + (f", expected {key_words(expected)}" if expected else "")
    else:
        words = "extra" + (f", holds {key_words(stored)}" if stored else "")
    return f"{key_words(key)}: {words}"


def orphan_words(key: _Values, stored: _Values, parent: str) -> str:
    """A finding of a reference, as in `id=7: orphan, post_id=99 has no parent in posts`."""
    return f"{key_words(key)}: orphan, {key_words(stored)} has no parent in {parent}"


def change_words(key: _Values, before: _Values, after: _Values) -> str:
    """A write of a row, as in `id=7: total 3 -> 4`."""
    if before and after:
        pairs = (f"{n} {value_words(before[n])} -> {value_words(new)}" for n, new in after.items())
        return f"{key_words(key)}: {'; '.join(pairs)}"
    rest = {name: value for name, value in (before or after).items() if name not in key}
    return key_words(key) + (f": {key_words(rest)}" if rest else "")


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def ascii_json(line: str) -> str:
    """The same JSON, with no character that a terminal could act on or an encoding could lack."""
    return re.sub(r"[^ -~]+", lambda found: json.dumps(found[0])[1:-1], line)


def some_of(names: Sequence[str], count: int) -> str:
    """The first few of `count` things."""
    return ", ".join([*names, "..."] if count > len(names) else names)


def not_compared_words(count: int) -> str:
    """Rows whose key has a NULL in it, and the cure."""
    rows = ("at least " if count >= MOST_NULL_KEYS else "") + counted(count, "row")
    return (
        f"{rows} not compared, for a NULL in the key: "
        "add a `where` that leaves such rows out, as `scanner doctor` shows"
    )
