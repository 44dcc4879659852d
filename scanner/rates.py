"""Bytes a second as people write them: `10MB`, `10 MB/s` or `500kB`."""

import re
from typing import Annotated

from pydantic import BeforeValidator

_UNITS = {"": 1, "k": 1024, "m": 1024**2, "g": 1024**3}  # as in postgresql.conf
_RATE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmg])(?:i?b)?|b)?\s*(?:/\s*s(?:ec(?:ond)?)?)?")
_BITS = re.compile(r"[KMG]b|(?i:bit|bps)")


def parse_rate(value: object) -> float:
    text = str(value).strip()
    if _BITS.search(text):
        raise ValueError("must be in bytes a second, not bits: write it as 10MB or 500kB")
    if not (match := _RATE.fullmatch(text.lower())):
        raise ValueError("must be bytes a second, such as 10MB or 500kB, or off")
    rate = float(match[1]) * _UNITS[match[2] or ""]
    if rate and not _UNITS["k"] <= rate <= 1024 * _UNITS["g"]:
        raise ValueError("must be from 1kB to 1024GB a second: give it a unit, as in 10MB")
    return rate


def rate_words(rate: float) -> str:
    for unit, name in (("g", "GB"), ("m", "MB")):
        if rate >= _UNITS[unit]:
            return f"{rate / _UNITS[unit]:.4g} {name}/s"
    return f"{rate / _UNITS['k']:.4g} kB/s"


Rate = Annotated[float, BeforeValidator(parse_rate)]
