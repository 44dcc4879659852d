"""One message from all of a profile's news, however many sources and tenants it is about."""

from collections.abc import Sequence
from datetime import UTC

from scanner.observe.news import NEXT
from scanner.profile.schemas import split_name
from scanner.relay.people import Message
from scanner.store.notices import Condition, News
from scanner.wording import counted, printable, some_of

_LONGEST = 1500  # characters of the paragraphs; chat services refuse much more
_TENANTS = 5  # that are named
_WORDS = {
    Condition.WRONG_AND_FAILING: "wrong and failing",
    Condition.WRONG: "wrong",
    Condition.FAILING: "failing",
    Condition.BETWEEN: "out of trouble, but not yet known to be right",
    Condition.RIGHT: "right again",
}


def digest(database: str, profile: str, news: Sequence[News]) -> Message:
    """A paragraph for each source and condition, the worst first."""
    order = list(Condition)
    grouped: dict[tuple[Condition, str], list[News]] = {}
    for each in sorted(news, key=lambda n: (order.index(n.condition), n.source, n.profile)):
        grouped.setdefault((each.condition, each.source), []).append(each)
    groups = list(grouped.values())
    paragraphs: list[str] = []
    for paragraph in map(_paragraph, groups):
        if paragraphs and sum(map(len, paragraphs)) + len(paragraph) > _LONGEST:
            paragraphs.append(f"And {len(groups) - len(paragraphs):,} more: see scanner status.")
            break
        paragraphs.append(paragraph)
    latest = max(each.changed_at for each in news).astimezone(UTC)
    paragraphs.append(f"As of {latest:%Y-%m-%d %H:%M:%S} UTC.")
    title = f"{profile} in {database}: {_headline(groups[0])}"
    if len(groups) > 1:
        title += f", and {counted(len(groups) - 1, 'more change')}"
    kinds = {Condition.RIGHT: "success", Condition.BETWEEN: "warning"}
    kind = kinds.get(groups[0][0].condition, "failure")
    return Message(printable(title), "\n\n".join(paragraphs), kind)


def _tenants(group: Sequence[News]) -> list[str]:
    return [schema for each in group if (schema := split_name(each.profile)[1])]


def _headline(group: Sequence[News]) -> str:
    words = f"{group[0].source} is {_WORDS[group[0].condition]}"
    if tenants := _tenants(group):
        words += f" in {tenants[0] if len(tenants) == 1 else counted(len(tenants), 'tenant')}"
    return words


def _paragraph(group: Sequence[News]) -> str:
    lines, tenants = [f"{_headline(group)}."], _tenants(group)
    if len(tenants) > 1:
        lines.append(f"Tenants: {some_of(tenants[:_TENANTS], len(tenants))}")
    shown = max(group, key=lambda each: each.troubles)
    in_trouble = bool(shown.condition.troubles)
    if shown.troubles > int(in_trouble):
        times = "once" if shown.troubles == 1 else f"{shown.troubles:,} times"
        lines.append(f"It went wrong or failed {times} since the last notice.")
    if in_trouble or shown.troubles:
        if len(tenants) > 1:
            lines.append(f"In {split_name(shown.profile)[1]}, for example:")
        lines += [line for line in shown.advice if in_trouble or not line.startswith(NEXT)]
    return "\n".join(map(printable, lines))
