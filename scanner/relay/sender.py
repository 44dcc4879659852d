"""What every way of sending a job has in common."""

from typing import NamedTuple, Protocol

from scanner.store.outbox import Job


class Refusal(NamedTuple):
    """Why a job was not delivered. The text holds no secret and no URL."""

    error: str
    down: bool = True  # it says more about the endpoint than about the job
    in_doubt: bool = False  # the job may have arrived all the same
    wait: float | None = None  # the seconds that the endpoint asked for
    gone: bool = False  # the endpoint wants no more jobs at all


class Sender(Protocol):
    concurrency: int
    timeout: float  # of one job

    async def send(self, job: Job) -> Refusal | None:
        """None means delivered."""

    async def close(self) -> None: ...
