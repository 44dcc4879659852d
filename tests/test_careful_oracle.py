"""The judge of `make bench-careful` tells right writes from wrong ones."""

from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.applications.careful.oracle import Fate, Kind, Oracle, Request, Write
from benchmarks.applications.careful.witness import Cell, Census, Value

CELL = Cell("public.topics", 7, "posts")


def at(seconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def census(seconds, stored, right, planted=None, claim=None):
    return Census(
        at(seconds), {CELL: Value(stored, right)}, planted, {CELL: claim} if claim else {}
    )


def request(began, ended, row=7):
    return Request(at(began), at(ended), [f"public.topics {row}"])


@pytest.mark.parametrize(
    ("first", "requests", "last", "kind"),
    [
        (census(0, "1", "1"), [request(4, 6)], census(9, "2", "2"), Kind.LATE),
        (census(0, "1", "1"), [request(2, 3), request(4, 6, 8)], census(9, "2", "2"), Kind.OWN),
        (census(0, "1", "2"), [request(4, 6)], census(9, "3", "3"), Kind.OWN),
        (census(0, "1", "2", CELL), [], census(9, "2", "2"), Kind.PLANTED),
        (census(0, "1", "1"), [], census(9, "1", "1"), Kind.SPOILT),
        (census(0, "0", "0"), [request(2, 3)], census(9, "2", "1"), Kind.SPOILT),
        (census(0, "1", "1", claim="2"), [], census(9, "2", "1"), Kind.FALSE_CLAIM),
    ],
)
def test_a_write_from_1_to_2(first, requests, last, kind):
    write = Write(at(5), CELL, "1", "2")
    assert Oracle([first, last], requests, [write]).kind_of(write) is kind


@pytest.mark.parametrize(
    ("stored", "writes", "fate"),
    [
        ("2", [Write(at(5), CELL, "1", "2")], Fate.MENDED),
        ("2", [], Fate.OVERWRITTEN),
        ("3", [Write(at(5), CELL, "1", "3")], Fate.LEFT),
    ],
)
def test_what_became_of_planted_drift(stored, writes, fate):
    oracle = Oracle([census(0, "1", "2", CELL), census(9, stored, "2")], [], writes)
    assert list(oracle.fates().values()) == [fate]
