"""Which of the loaded profiles' sources a `--source` means."""

from collections.abc import Sequence

from scanner.errors import ScannerError
from scanner.plan.binding import Binding
from scanner.profile.model import suggestion


def choose_sources(bindings: Sequence[Binding], wanted: Sequence[str]) -> list[tuple[Binding, str]]:
    """The sources with these names, in every profile that has them. No names means all."""
    every = [(binding, name) for binding in bindings for name in binding.profile.source_names]
    known = list(dict.fromkeys(name for _, name in every))
    names = set()
    for text in map(str.strip, wanted):
        matches = [text] if text in known else [n for n in known if n.lower() == text.lower()]
        if not matches:
            hint = suggestion(text, known) or f"; there are: {', '.join(known) or 'none'}"
            raise ScannerError(f"no source is named {text!r}{hint}")
        names.update(matches)
    return [(binding, name) for binding, name in every if name in names or not wanted]
