"""The templates of the status page and the report, and the filters that they share."""

import re
import time
import unicodedata
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from scanner.wording import age, counted, key_words, printable


def _since(moment: datetime) -> str:
    return age(max(time.time() - moment.timestamp(), 0))


def _is_right_to_left(text: str) -> bool:
    return any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)


def _needs_quotes(text: str) -> bool:
    """Whether a value could be taken for NULL or for several, or has spaces that would not show."""
    return text != text.strip() or text.upper() in ("NULL", "EMPTY") or "," in text


def _between_backticks(text: str) -> list[str]:
    """Prose and code in turn, starting with prose. A backtick with no partner stays prose."""
    return re.split(r"`([^`]+)`", text)


TEMPLATES = Environment(
    loader=PackageLoader("scanner.observe"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    age=age,
    between_backticks=_between_backticks,
    counted=counted,
    number="{:,}".format,
    printable=printable,
    since=_since,
)
TEMPLATES.tests.update(needing_quotes=_needs_quotes, right_to_left=_is_right_to_left)
TEMPLATES.globals.update(key_words=key_words)
