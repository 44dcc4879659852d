"""Values as people read them."""

import json
import re
from collections.abc import Mapping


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


def key_words(key: Mapping[str, str | None] | None, owner: str | None = None) -> str:
    """A row's key, as in `id=7`; or, for a finding that has none, its owner."""
    if key is None:
        return owner or ""
    return ", ".join(f"{name}={value_words(value)}" for name, value in key.items()) or "the row"


def value_words(text: str | None) -> str:
    """A stored value, quoted where it could be mistaken for NULL or for several."""
    if text is None:
        return "NULL"
    plain = re.fullmatch(r"[\w.:+/-]+( [0-9][\w.:+-]*)?", text) and text.upper() != "NULL"
    return text if plain else repr(text if len(text) <= 200 else text[:200] + "...")


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def ascii_json(line: str) -> str:
    """The same JSON, with no character that a terminal could act on or an encoding could lack."""
    return re.sub(r"[^ -~]+", lambda found: json.dumps(found[0])[1:-1], line)
