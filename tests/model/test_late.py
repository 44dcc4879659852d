"""A careful scanner never writes beside a late application, and one broken on purpose does."""

import os
from types import SimpleNamespace

import pytest

from scanner.findings import fuse
from scanner.findings.life import Seen
from scanner.findings.sighting import Sighting
from scanner.store import fuses, waits
from tests.careful import test_fuse, test_lateness
from tests.careful.steps import CAREFUL, WATCHED, Clocked
from tests.declared.shop import Shop
from tests.model.late import Late, story
from tests.model.test_declared import rewrite

SEEDS = range(14 if os.environ.get("MODEL_SEARCH") else 1)
# A wait that is learned soon outgrows the application, so one that is fixed is the harder test.
FIXED = {"settle": "2s"}
ENTRIES = {"swept": CAREFUL | FIXED, "watched": WATCHED | FIXED, "learning": WATCHED}


@pytest.fixture
def late(db, cli, engines):
    return Late(Shop(db, cli), engines)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("drift", [False, True], ids=["right in the end", "with drift"])
@pytest.mark.parametrize("entry", ENTRIES)
async def test_a_careful_scanner_mends_drift_and_never_writes_beside_the_application(
    late, entry, drift, seed
):
    await late.begin(ENTRIES[entry])
    await late.take(story(f"{entry} {drift} {seed}", 2, watched=entry != "swept", drift=drift))
    await late.finish()
    assert bool(late.mended) == drift and late.called_right


EMPTIED = [("empty", "delete from")]
OUTLASTING = [("pass_time", 2, 7)] * 3
# The sweep or the watch has seen too little of an emptied table to blow the fuse by itself.
GLIMPSES = {
    "a small table's last rows": ("swept", [("scan", 48), *EMPTIED, ("scan", 60)]),
    "the last few rows": ("swept", [("scan", 55), *EMPTIED, ("scan", 60)]),
    "with the next sweep under way": (
        "swept",
        [("scan", 24), *EMPTIED, ("scan", 60), ("scan", 5), ("pass_time", 2)],
    ),
    "a row that was settling": ("swept", [("toggle", [1], 1), ("scan", 60), *EMPTIED]),
    "a watched row that was settling": (
        "watched",
        [("toggle", [1], 1), ("look",), ("empty", "truncate")],
    ),
    "a sweep's few, and the rest watched": (
        "watched",
        [("scan", 24), *EMPTIED, ("scan", 5), ("look",), ("scan", 60), ("pass_time", 2, 5)],
    ),
    "a watch's few, and the rest swept": (
        "watched",
        [*EMPTIED, ("take_changes_in", 5), ("scan", 60), ("look",), ("pass_time", 2)],
    ),
}


@pytest.mark.parametrize("glimpse", GLIMPSES)
async def test_a_glimpse_of_an_emptied_table_is_not_taken_for_drift(late, glimpse):
    entry, steps = GLIMPSES[glimpse]
    await late.begin(ENTRIES[entry])
    await late.take([*steps, *OUTLASTING, ("fill",)])
    await late.finish()
    assert not await late.written()


async def _nothing(*_):
    pass


def leave_the_version_out_of_the_fingerprint(patch):
    rewrite(patch, r"\|\| coalesce\(' ' \|\| scanner_xmin::text, ''\)", "")


def take_no_second_look(patch):
    patch.setattr(Sighting, "seen", lambda *_: Seen.SAME_DRIFT)


def accept_any_definition(patch):
    patch.setattr(fuse._Trial, "_new_definition", _nothing)


def notice_no_surge(patch):
    patch.setattr(fuse._Trial, "_surge", _nothing)


def let_any_watched_change_through(patch):
    patch.setattr(fuse._Trial, "_watched", _nothing)


def ignore_the_number(patch):
    patch.setattr(fuse._Trial, "_number", _nothing)


def wait_for_no_unswept_neighbour(patch):
    read = fuses.read

    async def as_if_far_ahead(*arguments):
        stored = await read(*arguments)
        return stored._replace(examined=10_000) if stored.under_way else stored

    patch.setattr(fuses, "read", as_if_far_ahead)


def wait_for_no_settling_neighbour(patch):
    neighbours = fuses.neighbours

    async def only_settled(*arguments):
        return [each for each in await neighbours(*arguments) if each.settled]

    patch.setattr(fuses, "neighbours", only_settled)


def never_look_at_the_last_rows(patch):
    patch.setattr(fuse._Trial, "_end_is_crowded", _nothing)


def allow_a_sweep_though_the_cause_has_passed(patch):
    def at_once(stored, *_):
        sweep = stored.allowed_sweep if stored.allowed_until else None
        return stored, fuses.Allowed(stored.allowed_until, sweep)

    patch.setattr(fuse, "after_a_resume", at_once)


def allow_everything_after_a_resume(patch):
    patch.setattr(fuse, "is_allowed", lambda _, allowed: bool(allowed.until))


def allow_a_finding_whatever_it_says_later(patch):
    is_allowed = fuse.is_allowed
    patch.setattr(fuse, "is_allowed", lambda it, by: is_allowed(it, by._replace(seen_by=None)))


def learn_nothing_from_clearing(patch):
    patch.setattr(waits, "learn", lambda *_: None)


def learn_nothing_from_a_bounce(patch):
    count = waits.count_bounces

    def only_count(page, source, written):
        count(page, SimpleNamespace(name=source.name, learns=False), written)

    patch.setattr(waits, "count_bounces", only_count)


SURGE = [*EMPTIED, ("scan", 60), *OUTLASTING]
TWICE = [*SURGE, ("fill",), ("rest",), *SURGE]
STEPS = {
    leave_the_version_out_of_the_fingerprint: (
        "swept",
        [
            *[("toggle", [1], 0.25), ("scan", 60), ("pass_time", 0.5)],
            *[("toggle", [1], 0.25), ("pass_time", 0.5)],
            *[("toggle", [1], 1.75), ("pass_time", 1)],
        ],
    ),
    take_no_second_look: ("swept", [("toggle", [1], 1.75), ("scan", 60), ("pass_time", 1)]),
    notice_no_surge: ("swept", SURGE),
    let_any_watched_change_through: ("watched", [*EMPTIED, ("look",), *OUTLASTING]),
    wait_for_no_unswept_neighbour: ("swept", [*EMPTIED, ("scan", 12), *OUTLASTING]),
    never_look_at_the_last_rows: ("swept", [("scan", 48), *SURGE]),
    allow_a_sweep_though_the_cause_has_passed: ("swept", TWICE),
    allow_everything_after_a_resume: ("swept", TWICE),
    allow_a_finding_whatever_it_says_later: (
        "swept",
        [
            *[*SURGE, ("fill",), ("resume_if_blown",), ("toggle", [1], 1.75), ("pass_time", 1.5)],
            *[*EMPTIED, *OUTLASTING],
        ],
    ),
}


@pytest.mark.parametrize("mutate", STEPS)
async def test_the_model_notices_a_careless_scanner(late, monkeypatch, mutate):
    """The sound scanner takes the same steps first."""
    entry, steps = STEPS[mutate]
    await late.begin(ENTRIES[entry])
    await late.take([*steps, ("fill",)])
    await late.finish()
    await late.toggle(late.liked, 0)
    await late.rest()
    mutate(monkeypatch)
    with pytest.raises(AssertionError, match=r"^wrote beside the application"):
        await late.take(steps)


# These need a large table, another definition, or a wait to read.
SCENARIOS = {
    accept_any_definition: (
        test_fuse.test_a_new_definition_writes_nothing_until_the_whole_table_has_been_seen,
        [],
        "waiting for the fuse",
    ),
    ignore_the_number: (
        test_fuse.test_a_number_counts_a_whole_sweep_and_the_watched_findings_since,
        [],
        "assert not 1",
    ),
    wait_for_no_settling_neighbour: (
        test_fuse.test_a_surge_is_over_the_share_of_any_1000_rows_whatever_the_page,
        [5000, "id between 4880 and 5130", True],
        "assert False == True",
    ),
    learn_nothing_from_clearing: (
        test_lateness.test_the_wait_grows_to_four_times_what_a_finding_took_to_clear,
        [1.5, 6, 9],
        "6 <= 2",
    ),
    learn_nothing_from_a_bounce: (
        test_lateness.test_a_bounce_is_counted_and_a_careful_source_learns_from_it,
        [True],
        ">= 20",
    ),
}


@pytest.mark.parametrize("mutate", SCENARIOS)
async def test_a_scenario_notices_a_careless_scanner(db, cli, engines, monkeypatch, mutate):
    scenario, arguments, complaint = SCENARIOS[mutate]
    mutate(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        await scenario(Clocked(Shop(db, cli), engines), *arguments)
