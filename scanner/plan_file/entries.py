"""Which entries a plan covers, and what it may do to their rows."""

from scanner.profile.definition import definition_of
from scanner.profile.sources import Derived, Source


def as_writing(source: Source | None) -> Derived | None:
    """The entry as it would be with `action = "write"`. None if a repair mends it instead."""
    if isinstance(source, Derived) and source.action != "request":
        return source.model_copy(update={"action": "write"})
    return None


def planned_definition(entry: Derived) -> str:
    """It is the same for `write` and `report`, since a plan holds the same rows under both."""
    return definition_of(entry.model_copy(update={"action": "write"}))
