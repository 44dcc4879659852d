"""Every move in the life of a finding, as a table."""

import re
from itertools import product
from pathlib import Path

import pytest

from scanner.findings.life import Policy, Seen, State, move

DESIGN = Path(__file__).parent.parent / "docs/design/design.md"
LOOKED_AT = "new asked touched settling failed"
# Each row: states, what was seen, actions, whether it settles; the next state, what to do, and
# whether it is counted. A star stands for any, and `same` for the state that it had.
TABLE = [
    (LOOKED_AT, "nothing", "*", "*", "clear", "nothing", False),
    (LOOKED_AT, "error", "*", "*", "same", "back_off", False),
    (LOOKED_AT, "drift", "*", "yes", "settling", "settle", False),
    ("new asked touched settling", "drift", "write", "no", "due", "write", True),
    ("new asked touched settling", "drift", "request", "no", "requested", "request", True),
    ("new asked touched settling", "drift", "report", "no", "reported", "report", True),
    ("new asked touched settling", "same_drift", "write", "*", "due", "write", True),
    ("new asked touched settling", "same_drift", "request", "*", "requested", "request", True),
    ("new asked touched settling", "same_drift", "report", "*", "reported", "report", True),
    ("failed", "drift", "write", "no", "due", "write", False),
    ("failed", "drift", "request", "no", "requested", "request", False),
    ("failed", "drift", "report", "no", "reported", "report", False),
    ("failed", "same_drift", "write", "*", "due", "write", False),
    ("failed", "same_drift", "request", "*", "requested", "request", False),
    ("failed", "same_drift", "report", "*", "reported", "report", False),
    ("due", "written", "*", "*", "healed", "record_verdict", False),
    ("due", "written_in_doubt", "*", "*", "verifying", "verify", False),
    ("due", "error", "*", "*", "failed", "back_off", False),
    ("due", "nothing", "*", "*", "clear", "nothing", False),
    ("verifying", "nothing", "*", "*", "healed", "record_verdict", False),
    ("verifying", "time_up", "*", "*", "unhealed", "record_verdict", False),
    ("verifying", "drift", "*", "*", "verifying", "verify", False),
    ("verifying", "error", "*", "*", "verifying", "verify", False),
]
POLICIES = [Policy(*each) for each in product(("write", "request", "report"), (False, True))]


def expected(state, seen, policy):
    settles = "yes" if policy.settles else "no"
    return [
        (state if after == "same" else after, do, counts)
        for states, its_seen, action, its_settling, after, do, counts in TABLE
        if state in states.split()
        and seen == its_seen
        and action in ("*", policy.action)
        and its_settling in ("*", settles)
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
