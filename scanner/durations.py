"""Durations as people write them: `50ms`, `30s`, `5m`, `1h`, or a bare number of seconds."""

import re
from typing import Annotated

from pydantic import BeforeValidator

_UNITS = {"ms": 0.001, "": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_LONGEST = 366 * 86400


def parse_duration(value: object) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in _UNITS:
        raise ValueError("must be a duration such as 50ms, 30s, 5m or 1h")
    seconds = float(match[1]) * _UNITS[match[2]]
    if seconds > _LONGEST:
        raise ValueError("must be at most a year")
    return seconds


def _off_is_zero(value: object) -> object:
    return 0 if str(value).strip().lower() in ("off", "none", "false") else value


OrOff = BeforeValidator(_off_is_zero)
Seconds = Annotated[float, BeforeValidator(parse_duration)]
