"""The few round weights with which some lists of numbers add up to another, in most of its rows."""

import math
from collections.abc import Sequence
from operator import mul
from statistics import median

Numbers = Sequence[float]

_ROUNDS = 14
_CLOSING_IN = 0.75  # a true formula's misses shrink at least this much each time round
_DEPENDENT = 1e-9  # what is left of a list, once those before it have been taken out


def weights_for(target: Numbers, terms: Sequence[Numbers]) -> list[float]:
    """One for each term. A term that those before it add up to gets 0.

    It is a least-squares fit in which the rows that fit badly count for less each time round, so
    that drift does not bend it. The caller must still see whether the result fits.
    """
    trust, weights = [1.0] * len(target), [0.0] * len(terms)
    floor = 1e-9 * (median(map(abs, target)) or 1)
    usual = math.inf
    for _ in range(_ROUNDS):
        weights = _least_squares(target, terms, trust)
        misses = [
            abs(wanted - sum(map(mul, weights, row)))
            for wanted, row in zip(target, zip(*terms, strict=True), strict=True)
        ]
        before, usual = usual, max(median(misses), floor)
        if usual <= floor or usual > _CLOSING_IN * before:
            break
        trust = [1 / (1 + (miss / usual) ** 2) for miss in misses]
    return weights


def _least_squares(target: Numbers, terms: Sequence[Numbers], trust: Numbers) -> list[float]:
    """Gauss-Jordan elimination of the normal equations, in the order of the terms."""
    trusted = [list(map(mul, term, trust)) for term in terms]
    matrix = [[sum(map(mul, term, other)) for other in (*terms, target)] for term in trusted]
    sizes, solved = [row[n] for n, row in enumerate(matrix)], []
    for n in range(len(terms)):
        if matrix[n][n] <= _DEPENDENT * sizes[n]:
            continue
        solved.append(n)
        pivot = matrix[n] = [value / matrix[n][n] for value in matrix[n]]
        for m, row in enumerate(matrix):
            if m != n and row[n]:
                matrix[m] = [a - row[n] * b for a, b in zip(row, pivot, strict=True)]
    return [matrix[n][-1] if n in solved else 0.0 for n in range(len(terms))]
