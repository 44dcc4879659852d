"""A formula over a row's own columns, in SQL and in Python.

Python only picks the few that are worth a statement. PostgreSQL's answer decides.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from scanner.db.sql import literal
from scanner.plan.tables import Column

UNKNOWN = object()  # what Python gives where the sample does not hold enough to tell


class Family(Enum):
    """Each with the words that a column which holds such a value is called by."""

    CASE = "lower lowercase lc upper uppercase normalized normalised canonical clean folded ci"
    TRIM = "trim trimmed stripped normalized normalised clean digit compact"
    SLUG = "slug"
    JOINED = "full fullname qualified combined search"
    PART = "ext extension suffix prefix initial letter domain short"
    LENGTH = "length len size char character byte"
    HASH = "md5 sha256 hash digest checksum etag"
    DATE = "day"
    CALENDAR = "year month week quarter"
    CARDINALITY = "count num number total size length cnt"
    PICK = "effective max min greatest least latest earliest highest lowest"
    SUM = "total sum gross combined"
    PRODUCT = "total subtotal amount area volume extended tax vat discount"
    DIFFERENCE = "remaining left balance available outstanding due diff delta profit net score"
    RATIO = "percent percentage pct ratio avg average mean per progress rate"
    MARKUP = "plain plaintext stripped search searchable"
    LABEL = "type kind"
    FLAG = ""

    @property
    def reversible(self) -> bool:
        """Whether the same rows would fit a formula for one of the columns that it reads."""
        return self in (Family.SUM, Family.PRODUCT, Family.DIFFERENCE, Family.RATIO)


@dataclass(frozen=True, eq=False)
class Expression:
    family: Family
    template: str  # with `{0}` for the first column that it reads
    reads: tuple[Column, ...]
    compute: Callable[..., Any]
    cost: float = 1  # the lower, the simpler
    strict: bool = True  # it is NULL if any of its columns is
    words: tuple[str, ...] = ()  # what else a column that holds it might be called

    @property
    def sql(self) -> str:
        return self.template.format(*(column.quoted for column in self.reads))


def in_a_template(text: str) -> str:
    """As a constant."""
    return literal(text).replace("{", "{{").replace("}", "}}")
