"""Sums of terms with a few round weights: `5 * ups - 2 * downs`, or `credits - debits`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import Term, Values, combined, constant
from scanner.discover.paths import Path
from scanner.discover.sample import unit

_ROUNDS, _ROWS_FOR_A_TERM, _MOST_TERMS = 14, 3, 5
_CLOSING_IN = 0.75  # a true formula's misses shrink at least this much each time round
_DEPENDENT = 1e-7  # what is left of a term, once those before it have been taken out
_DIVISORS = (1, 10, 2, 4, 3, 100, 6, 7, 8, 9, 12, 60, 1000)


class Weighted(NamedTuple):
    weight: float
    term: Term


def weighted_sums(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """With the roundest weights that fit."""
    rows = np.isfinite(target.values)
    if rows.sum() < _ROWS_FOR_A_TERM * len(terms) + 10:
        return
    one = Term("", "number", np.ones(len(rows)))
    terms = [*(term.or_zero for term in terms), one]
    table = np.array([term.values for term in terms]).T
    weights, best = weights_for(target.values[rows], table[rows]), 0.5
    misses = abs(table @ weights - target.values) / (abs(target.values) + 1e-9)
    if (misses[target.telling] < 0.01).mean() < best:
        return
    weights[abs(table * weights).max(axis=0) < unit(target.column) / 2] = 0
    for divisor in _DIVISORS:
        whole = np.round(weights * divisor)
        share = target.share(table @ whole / divisor)
        alone = whole[whole != 0].tolist() == [divisor] and terms[int(whole.argmax())].column
        if alone and share > best:
            return  # it is a copy of a column, which has been tried as that
        if share > best and np.count_nonzero(whole) <= _MOST_TERMS and whole[:-1].any():
            best, decimal = share, 1000 % divisor == 0
            pairs = zip((whole / divisor if decimal else whole).tolist(), terms, strict=True)
            total = added([Weighted(weight, term) for weight, term in pairs if weight])
            if not decimal:
                sql = f"({total.sql}) / {divisor}.0"
                total = combined(sql, "number", total.values / divisor, [total], 2)
            yield total


def weights_for(target: Values, table: Values) -> Values:
    """One for each column of the table. A column that those before it add up to gets 0.

    It is a least-squares fit in which the rows that fit badly count for less each time round, so
    that drift does not bend it. The caller must still see whether the result fits.
    """
    sizes = np.linalg.norm(table, axis=0) + 1e-300
    used = _independent(table / sizes)
    scaled, trust = (table / sizes)[:, used], np.ones(len(target))
    floor, usual = 1e-8 * (abs(target).mean() or 1), np.inf
    steady = 1e-14 * np.eye(len(used))  # so that there is always a solution
    for _ in range(_ROUNDS):
        trusted = scaled.T * trust
        fitted = np.linalg.solve(trusted @ scaled + steady, trusted @ target)
        misses = abs(target - scaled @ fitted)
        before, usual = usual, max(np.sort(misses)[len(misses) // 2], floor)
        if usual <= floor or usual > _CLOSING_IN * before:
            break
        trust = 1 / (1 + (misses / usual) ** 2)
    weights = np.zeros(len(sizes))
    weights[used] = fitted / sizes[used]
    return weights


def _independent(table: Values) -> list[int]:
    """Rows are added that keep a column which the others add up to from hiding later ones."""
    padded = np.vstack([table, _DEPENDENT / 100 * np.eye(table.shape[1])])
    return list(np.flatnonzero(abs(np.diag(np.linalg.qr(padded, mode="r"))) > _DEPENDENT))


def added(blend: Sequence[Weighted]) -> Term:
    """The terms that sum up one path's rows share a subquery."""
    by_path: dict[Path | None, list[tuple[float, str]]] = defaultdict(list)
    for weight, term in blend:
        if term.aggregate and not (path := next(iter(term.paths))).single:
            by_path[path].append((weight, term.aggregate))
        else:
            by_path[None].append((weight, term.operand))
    parts = by_path.pop(None, [])
    for way, its in by_path.items():
        assert way is not None
        sign = 1 if any(weight > 0 for weight, _ in its) else -1
        total = _written([(sign * weight, sql) for weight, sql in its])
        parts.append((sign, f"(select {total} from {way.tables} where {way.joined})"))
    values = np.sum([weight * term.values for weight, term in blend], axis=0)
    cost = sum(
        1 + (weight < 0) / 2 + 2 * (abs(weight) != 1) + 3 * (weight % 1 != 0) for weight, _ in blend
    )
    return combined(_written(parts), "number", values, (term for _, term in blend), cost)


def _written(parts: Sequence[tuple[float, str]]) -> str:
    text = ""
    for weight, sql in sorted(parts, key=lambda part: (not part[1], part[0] < 0)):
        size = constant(abs(weight), "number")
        product = size if not sql else sql if size == "1" else f"{size} * {sql}"
        text += f" {'-' if weight < 0 else '+'} {product}"
    return text.removeprefix(" + ").strip()
