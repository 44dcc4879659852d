"""Pace, against made-up costs and with no clock."""

import random

import pytest

from scanner.lanes.result import Effort, Ran, Result
from scanner.runner.pace import DutyCycle, Pace, Sizer
from scanner.store.page import Status

TARGET = 0.05


def run(sizer, cost, pages):
    history = []
    for _ in range(pages):
        size = sizer.size
        history.append((size, cost(size)))
        sizer.observe(size, size, history[-1][1])
    return history


@pytest.mark.parametrize("row", [1e-6, 1e-5, 1e-4, 1e-3])
@pytest.mark.parametrize("first", [1, 50, 10**30])
def test_it_settles_near_the_target_despite_noise(row, first):
    noise = random.Random(1)
    history = run(Sizer(TARGET, first), lambda n: (0.003 + n * row) * noise.uniform(0.9, 1.2), 200)
    assert all(TARGET / 2 < seconds <= 1.2 * TARGET for _, seconds in history[60:])


def test_it_grows_by_half_at_most_and_shrinks_at_once():
    sizer = Sizer(TARGET, 64)
    assert [size for size, _ in run(sizer, lambda n: n * 1e-7, 4)] == [64, 96, 144, 216]
    (_, slow), (_, after) = run(sizer, lambda n: n * 1e-2, 2)
    assert after <= TARGET < slow


def test_a_page_with_little_work_does_not_grow_it():
    sizer = Sizer(TARGET, 50)
    sizer.observe(50, 3, 0.001)
    assert sizer.size == 50


def test_a_page_that_was_cut_short_is_what_it_grows_from():
    sizer = Sizer(TARGET, 40000)
    sizer.observe(500, 500, 0.001)
    assert sizer.size == 750


@pytest.mark.parametrize("fixed", [0.03, 0.045, 0.2])
def test_a_fixed_cost_does_not_shrink_pages_to_nothing(fixed):
    sizer = Sizer(TARGET, 50)
    history = run(sizer, lambda n: fixed + n * 1e-5, 300)[100:]
    useful = sum(size * 1e-5 for size, _ in history) / sum(seconds for _, seconds in history)
    assert useful > 0.15
    assert all(seconds <= max(TARGET, 2.6 * fixed) for _, seconds in history)
    # Once the cost is gone, the target counts again.
    assert all(seconds <= TARGET for _, seconds in run(sizer, lambda n: n * 1e-5, 100)[50:])


def test_each_lane_has_its_own_size_and_zero_stays_zero():
    pace = Pace(50, 0, TARGET)
    pace.observe(Result(Status.OK, 50, 50, source="a", ran=Ran("p", None, "source", 0.001)))
    pace.observe(Result(Status.FAILED, 50, ran=Ran("p", None, "catalog", 5)))
    pace.observe(Result(Status.IDLE, ran=Ran("p", None, "rollover")))
    lanes = [("source", "a"), ("source", "b"), ("catalog",), ("rollover",)]
    assert [pace.size("p", *lane) for lane in lanes] == [75, 50, 1, 0]


def test_the_duty_cycle():
    duty = DutyCycle(0.1)
    assert duty.rest(0.05) == pytest.approx(0.45)
    assert duty.rest(0.06, idle=3600) == 0
    assert duty.rest(0.16) == pytest.approx(0.9)  # the idle hour bought no burst
    assert DutyCycle(1).rest(5) == 0


@pytest.mark.parametrize(
    ("long_reads", "locking", "grows"),
    [(True, 0.01, True), (True, 0.06, False), (True, None, False), (False, 0.01, False)],
)
def test_only_a_page_that_mostly_reads_may_outlast_the_target(long_reads, locking, grows):
    pace = Pace(1000, 0, TARGET, long_reads)
    pace.observe(
        Result(Status.OK, 1000, 1000, effort=Effort(locking=locking), ran=Ran("p", None, "k", 0.1))
    )
    assert (pace.size("p", "k") > 1000) == grows


@pytest.mark.parametrize(
    ("long_reads", "locked", "shrinks"), [(False, 900, True), (False, 5, False), (True, 900, False)]
)
def test_a_daemon_locks_many_rows_for_only_part_of_the_target(long_reads, locked, shrinks):
    pace = Pace(1000, 0, TARGET, long_reads)
    effort = Effort(locking=0.03, locked=locked)
    pace.observe(Result(Status.OK, 1000, 1000, effort=effort, ran=Ran("p", None, "k", 0.04)))
    assert (pace.size("p", "k") < 1000) == shrinks


def test_one_slow_recheck_does_not_shrink_the_next_pages():
    sizer = Sizer(0.05, 50, least=50)
    sizer.observe(50, 1, 0.07)
    sizer.observe(50, 50, 0.1)
    assert sizer.size == 50
    sizer.observe(50, 50, 2.0)
    assert sizer.size == 1


def test_a_page_that_must_read_much_is_long_until_that_takes_too_long():
    pace, ran = Pace(50, 0, TARGET), Ran("p", None, "source", 1)
    pace.observe(Result(Status.OK, 50, 50, effort=Effort(fixed=400_000), ran=ran))
    assert pace.size("p", "source") == 200_000
    pace.observe(Result(Status.FAILED, 200_000, ran=ran))
    pace.observe(Result(Status.OK, 100_000, 100_000, effort=Effort(fixed=400_000), ran=ran))
    assert pace.size("p", "source") == 100_000
