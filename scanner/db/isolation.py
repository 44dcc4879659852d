"""Running a step for a batch so that one bad member never fails its neighbours."""

import math
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from scanner.db.failures import RECOVERABLE, TooSlow, describe, state_class
from scanner.db.transaction import Transaction

T = TypeVar("T", bound=Hashable)
R = TypeVar("R")

# Each savepoint that is kept is a live subtransaction, and past 64 they slow every backend.
_MOST_KEPT = 24


@dataclass(frozen=True)
class Failure:
    error: str
    slow: bool = False  # it took too long, or may have been the one that did
    attempted: bool = True
    state_class: str = ""  # empty unless the error is known to come from a member


_OUT_OF_TIME = Failure("not reached before the page's deadline", slow=True, attempted=False)


def batch_and_loners(members: Collection[T], alone: Callable[[T], bool]) -> list[list[T]]:
    """Groups for `Isolation.run`: those that may fail again go one by one, after the rest."""
    batch: list[T] = []
    loners = []
    for member in members:
        if alone(member):
            loners.append([member])
        else:
            batch.append(member)
    return [batch, *loners]


class Isolation:
    """One per transaction, since it counts the savepoints kept."""

    def __init__(self, tx: Transaction, most_attempts: float = math.inf) -> None:
        self._tx, self._attempts_left = tx, most_attempts
        self._kept = 0

    async def run(
        self,
        groups: Sequence[Sequence[T]],
        step: Callable[[Sequence[T]], Awaitable[Mapping[T, R]]],
        *,
        followed: bool = False,
    ) -> dict[T, R | Failure]:
        """Try each group whole, and halve those that fail. Every member gets an answer.

        `followed` says that another step comes next, which saves that one a round trip.
        """
        answers: dict[T, R | Failure] = {}
        waiting = deque(group for group in groups if group)
        rehearsed: list[T] = []
        with_nobody: Mapping[T, R] | Failure | None = None
        while waiting and self._attempts_left > 0 and not self._tx.past_deadline:
            self._attempts_left -= 1
            group = waiting.popleft()
            keep = self._kept < _MOST_KEPT
            answer = await self._attempt(group, step, keep, followed)
            if not isinstance(answer, Failure):
                if keep:
                    answers.update(answer)
                else:
                    rehearsed += group
                continue
            if with_nobody is None and not self._tx.past_deadline:
                with_nobody = await self._attempt([], step, keep=False)
            # A step that fails in the same way with nobody in it is no member's fault, and halving
            # is futile. A different error only shows that the step cannot take an empty batch.
            blameless = answer == with_nobody
            if blameless or with_nobody is None:
                answer = replace(answer, state_class="")
            if len(group) > 1 and not blameless:
                half = len(group) // 2
                waiting.extend((group[:half], group[half:]))
            else:
                answers.update(dict.fromkeys(group, answer))
        if rehearsed:
            # These passed and were rolled back, to spare savepoints. Now they go as one.
            answer = await self._attempt(rehearsed, step, keep=True)
            if isinstance(answer, Failure):
                answers.update(dict.fromkeys(rehearsed, Failure(answer.error, slow=True)))
            else:
                answers.update(answer)
        for group in waiting:
            answers.update(dict.fromkeys(group, _OUT_OF_TIME))
        return answers

    async def _attempt(
        self,
        group: Sequence[T],
        step: Callable[[Sequence[T]], Awaitable[Mapping[T, R]]],
        keep: bool,
        followed: bool = False,
    ) -> Mapping[T, R] | Failure:
        try:
            async with self._tx.savepoint(check_deferred=True, followed=followed) as savepoint:
                savepoint.keep = keep
                answer = await step(group)
        except RECOVERABLE as error:
            return Failure(describe(error), isinstance(error, TooSlow), True, state_class(error))
        self._kept += keep
        return answer
