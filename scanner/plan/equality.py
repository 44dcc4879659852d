"""SQL that brings an expected value to its column's type, and compares it with the stored one.

The result is what an assignment would store. Where an assignment would raise, the value is left as
it is: it then differs from anything stored, and only the write of that one row fails.
"""

from scanner.errors import ProfileError
from scanner.plan.tables import Column

INTEGERS, TEXTS = {20, 21, 23}, {25, 1043}  # the OIDs of these built-in types never change
_REAL, _DOUBLE, _NUMERIC, _CHARACTER, _VARCHAR = 700, 701, 1700, 1042, 1043
_JSON = {114: "jsonb", 199: "jsonb[]"}
_OTHERS_WITH_EQUALITY = {17, 1001, 2950, 2951, 3802, 3807}  # bytea, uuid, jsonb and their arrays
_CATEGORIES_WITH_EQUALITY = "BDEINRSTV"
# How far apart two sums of the same floats may be: a share of their size, and an amount near 0.
_ROUNDING = {_REAL: ("1e-5", "1e-5"), _DOUBLE: ("1e-12", "1e-9")}


def assigned(column: Column, value: str, value_type: int) -> str:
    if column.type_oid in INTEGERS:
        if value_type in INTEGERS:
            return value
        # A float's halves round to even, and a numeric's away from zero.
        whole = f"round({value})" if value_type in _ROUNDING else value
        return f"round(cast({whole} as numeric))"
    if column.type_oid == _NUMERIC and "," in column.type:
        return f"round(cast({value} as numeric), {column.type.partition(',')[2]}"
    if column.type_oid == _VARCHAR and (length := column.length):
        text = f"cast({value} as text)"  # an assignment may cut spaces off, and nothing else
        too_long = f"length(rtrim({text})) > {length}"
        return f"case when {too_long} then {text} else left({text}, {length}) end"
    # An explicit cast to a length would cut a longer value short.
    return f"cast({value} as {column.type if column.category in 'SV' else column.full_type})"


def differs(
    column: Column, stored: str, expected: str, value_type: int, tolerance: float | None
) -> str:
    """A condition that is never NULL. `expected` has been through `assigned`."""
    if column.domain:
        stored = f"cast({stored} as {column.type})"
    if column.type_oid in (*TEXTS, _CHARACTER) or not _has_equality(column):
        form = "bpchar" if column.type_oid == _CHARACTER else "text"
        unequal = f'{stored}::{form} collate "C" is distinct from {expected}::{form} collate "C"'
    else:
        collate = f" collate {column.collation}" if column.collation else ""
        unequal = f"{stored}{collate} is distinct from {expected}"

    if tolerance:
        return (
            f"({unequal} and ({_distance(column, stored, expected)} <= {tolerance!r}) is not true)"
        )
    if as_jsonb := _JSON.get(column.type_oid):
        return f"({unequal} and {stored}::{as_jsonb} is distinct from {expected}::{as_jsonb})"
    floats = {column.type_oid, value_type} & _ROUNDING.keys()
    if floats and tolerance is None and column.type_oid in (*_ROUNDING, _NUMERIC):
        (share, amount), a, b = _ROUNDING[min(floats)], f"{stored}::float8", f"{expected}::float8"
        close = f"abs({a} - {b}) < {share} * least(abs({a}), abs({b})) + {amount}"
        return f"({unequal} and ({close}) is not true)"
    return f"({unequal})"


def _has_equality(column: Column) -> bool:
    known = column.category in _CATEGORIES_WITH_EQUALITY or column.type_oid in _OTHERS_WITH_EQUALITY
    return known and not column.hidden_schema


def _distance(column: Column, a: str, b: str) -> str:
    if not column.is_array and column.category == "N":
        return f"abs({a}::numeric - {b}::numeric)"
    if not column.is_array and column.category in "DT":
        return f"abs(extract(epoch from {a}) - extract(epoch from {b}))"
    raise ProfileError(
        f"tolerance.{column.name}: {column.type} is neither a number nor a time: remove it"
    )
