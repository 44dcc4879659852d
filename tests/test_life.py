"""Every move in the life of a finding, as a table."""

import re
from itertools import product
from pathlib import Path

import pytest

from scanner.findings.life import Policy, Seen, State, move

DESIGN = Path(__file__).parent.parent / "docs/design/design.md"
FIRST, BEFORE = "new asked touched", "settling restless waiting failed"
UNCOUNTED = f"{FIRST} settling restless waiting"
# Each row: states, what was seen, and the policy's action, whether it settles and whether the fuse
# holds it; then the next state, what to do, and whether it is counted. A star stands for any, and
# `same` for the state that it had.
TABLE = [
    (f"{FIRST} restless waiting failed", "nothing", "* * *", "clear", "nothing", False),
    ("settling", "nothing", "* * *", "clear", "learn", False),
    (f"{FIRST} {BEFORE}", "error", "* * *", "same", "back_off", False),
    (f"{FIRST} settling waiting failed", "drift", "* yes *", "settling", "settle", False),
    ("settling waiting failed", "too_soon", "* * *", "settling", "settle", False),
    (BEFORE, "never_still", "* * *", "restless", "settle", False),
    ("restless", "drift", "* yes *", "restless", "settle", False),
    ("restless", "too_soon", "* * *", "restless", "settle", False),
    (UNCOUNTED, "drift", "write no no", "due", "write", True),
    (UNCOUNTED, "drift", "request no no", "requested", "request", True),
    (UNCOUNTED, "drift", "report no *", "reported", "report", True),
    (UNCOUNTED, "drift", "write,request no yes", "waiting", "ask_again", False),
    (UNCOUNTED, "same_drift", "write * no", "due", "write", True),
    (UNCOUNTED, "same_drift", "request * no", "requested", "request", True),
    (UNCOUNTED, "same_drift", "report * *", "reported", "report", True),
    (UNCOUNTED, "same_drift", "write,request * yes", "waiting", "ask_again", False),
    ("failed", "drift", "write no *", "due", "write", False),
    ("failed", "drift", "request no *", "requested", "request", False),
    ("failed", "drift", "report no *", "reported", "report", False),
    ("failed", "same_drift", "write * *", "due", "write", False),
    ("failed", "same_drift", "request * *", "requested", "request", False),
    ("failed", "same_drift", "report * *", "reported", "report", False),
    ("due", "written", "* * *", "healed", "record_verdict", False),
    ("due", "written_in_doubt", "* * *", "verifying", "verify", False),
    ("due", "error", "* * *", "failed", "back_off", False),
    ("due", "drift", "* * *", "settling", "settle", False),
    ("due", "nothing", "* * *", "clear", "nothing", False),
    ("verifying", "nothing", "* * *", "healed", "record_verdict", False),
    ("verifying", "time_up", "* * *", "unhealed", "record_verdict", False),
    ("verifying", "drift", "* * *", "verifying", "verify", False),
    ("verifying", "error", "* * *", "verifying", "verify", False),
]
ACTIONS, EITHER = ("write", "request", "report"), (False, True)
POLICIES = [Policy(*each) for each in product(ACTIONS, EITHER, EITHER)]


def fits(pattern, policy):
    words = policy.action, *("yes" if flag else "no" for flag in policy[1:])
    pairs = zip(pattern.split(), words, strict=True)
    return all(wanted == "*" or word in wanted.split(",") for wanted, word in pairs)


def expected(state, seen, policy):
    return [
        (state if after == "same" else after, do, counts)
        for states, its_seen, pattern, after, do, counts in TABLE
        if state in states.split() and seen == its_seen and fits(pattern, policy)
    ]


@pytest.mark.parametrize("state", State)
def test_each_move_is_the_table_s_and_any_other_is_refused(state):
    for seen, policy in product(Seen, POLICIES):
        if moves := expected(state, seen, policy):
            assert [move(state, seen, policy)] == moves, (seen, policy)
        else:
            with pytest.raises(ValueError, match=f"{state} cannot meet {seen}"):
                move(state, seen, policy)


def test_the_drawing_has_every_state():
    drawing = DESIGN.read_text().partition("stateDiagram-v2")[2].partition("```")[0]
    assert {*State} <= {*re.findall(r"\w+", drawing)}
