"""The life of a finding: its states, and the one function that moves it between them.

Nothing here reads a clock or a database. docs/design/design.md has the drawing.
"""

from enum import StrEnum, auto
from functools import cache
from typing import NamedTuple


class State(StrEnum):
    # How a finding, or the suspicion of one, begins.
    NEW = auto()  # a sweep has just come to it
    ASKED = auto()  # a request, a catalog change or a rollover has named its owner
    TOUCHED = auto()  # a watched write has named its owner
    # On its way.
    SETTLING = auto()  # it counts only if a later look finds it unchanged
    RESTLESS = auto()  # still settling, after so many looks that it is reported meanwhile
    WAITING = auto()  # it has settled, and waits for the fuse or for a value that it is built on
    DUE = auto()  # it counts, and this page is writing it
    FAILED = auto()  # its write raised or met a lock, and is tried again after a backoff
    VERIFYING = auto()  # its repair was made or queued, and is not yet known to have worked
    # How it ends.
    CLEAR = auto()  # there is no drift, or none any longer
    REPORTED = auto()
    REQUESTED = auto()  # delivery has it: as a retry, and then as a new life that is VERIFYING
    HEALED = auto()
    UNHEALED = auto()


class Seen(StrEnum):
    """What came of a look or a write."""

    NOTHING = auto()  # no drift
    DRIFT = auto()
    SAME_DRIFT = auto()  # with the fingerprint that it has had for the whole of its wait
    TOO_SOON = auto()  # with the fingerprint that it had, but its wait is not over
    NEVER_STILL = auto()  # wrong at look after look, and never the same for a whole wait
    ERROR = auto()  # the statement raised, or the row was locked
    TIME_UP = auto()  # not seen to have healed, and `verify_within` has passed
    WRITTEN = auto()
    WRITTEN_IN_DOUBT = auto()  # a trigger or a rule of the table may have changed the value


class Do(StrEnum):
    NOTHING = auto()
    SETTLE = auto()  # look again when the source's wait is over
    LEARN = auto()  # it cleared by itself, which tells how late the application can be
    ASK_AGAIN = auto()  # look again soon, and see whether it is still held
    BACK_OFF = auto()  # look again after a wait that doubles with each failure
    WRITE = auto()
    REQUEST = auto()
    REPORT = auto()
    VERIFY = auto()  # look again soon, only to see whether the repair has worked
    RECORD_VERDICT = auto()


class Policy(NamedTuple):
    """What the profile wants for this kind of finding."""

    action: str = "report"  # or write, or request
    settles: bool = False
    held: bool = False  # by the fuse, or because what its formula reads may be wrong


class Move(NamedTuple):
    state: State
    do: Do
    counts: bool = False  # the finding is added to the figures now, which happens once in its life


FOUND_BEFORE = (State.SETTLING, State.RESTLESS, State.WAITING, State.FAILED)
_AWAITING_A_LOOK = (State.NEW, State.ASKED, State.TOUCHED, *FOUND_BEFORE)
_ACTIONS = {
    "write": Move(State.DUE, Do.WRITE),
    "request": Move(State.REQUESTED, Do.REQUEST),
    "report": Move(State.REPORTED, Do.REPORT),
}


@cache
def move(state: State, seen: Seen, policy: Policy) -> Move:
    """The next state, and what to do to get there. Raises ValueError for what cannot happen."""
    match state, seen:
        case State.VERIFYING, Seen.NOTHING:
            return Move(State.HEALED, Do.RECORD_VERDICT)
        case State.VERIFYING, Seen.TIME_UP:
            return Move(State.UNHEALED, Do.RECORD_VERDICT)
        case State.VERIFYING, Seen.DRIFT | Seen.ERROR:
            return Move(State.VERIFYING, Do.VERIFY)

        case State.DUE, Seen.WRITTEN:
            return Move(State.HEALED, Do.RECORD_VERDICT)
        case State.DUE, Seen.WRITTEN_IN_DOUBT:
            return Move(State.VERIFYING, Do.VERIFY)
        case State.DUE, Seen.ERROR:
            return Move(State.FAILED, Do.BACK_OFF)
        case State.DUE, Seen.NOTHING:
            return Move(State.CLEAR, Do.NOTHING)
        case State.DUE, Seen.DRIFT:
            return Move(State.SETTLING, Do.SETTLE)

        case State.SETTLING, Seen.NOTHING:
            return Move(State.CLEAR, Do.LEARN)
        case State.RESTLESS, Seen.TOO_SOON:
            return Move(State.RESTLESS, Do.SETTLE)
        case State.RESTLESS, Seen.DRIFT if policy.settles:
            return Move(State.RESTLESS, Do.SETTLE)
        case _, Seen.NEVER_STILL if state in FOUND_BEFORE:
            return Move(State.RESTLESS, Do.SETTLE)
        case _, Seen.TOO_SOON if state in FOUND_BEFORE:
            return Move(State.SETTLING, Do.SETTLE)

        case _, Seen.NOTHING if state in _AWAITING_A_LOOK:
            return Move(State.CLEAR, Do.NOTHING)
        case _, Seen.ERROR if state in _AWAITING_A_LOOK:
            return Move(state, Do.BACK_OFF)
        case _, Seen.DRIFT if state in _AWAITING_A_LOOK and policy.settles:
            return Move(State.SETTLING, Do.SETTLE)
        case _, Seen.DRIFT | Seen.SAME_DRIFT if state in _AWAITING_A_LOOK:
            if state is State.FAILED:  # it has counted, and passed the fuse, before
                return _ACTIONS[policy.action]
            if policy.held and policy.action != "report":
                return Move(State.WAITING, Do.ASK_AGAIN)
            return _ACTIONS[policy.action]._replace(counts=True)
    raise ValueError(f"a finding that is {state} cannot meet {seen}")
