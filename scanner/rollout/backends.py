"""Ending what a dead CLI left on the server, which could otherwise commit a file later."""

import asyncio
import time

from scanner.db.sql import queries
from scanner.errors import ScannerError
from scanner.rollout.connections import FAILURES, connect, explain
from scanner.rollout.values import Target

_SQL = queries("rollout")
_PATIENCE_SECONDS = 20.0
_INTERVAL = 0.05


async def settle(target: Target, sql: str, began: float) -> None:
    """Returns once the ledger can be trusted, and raises if that cannot be shown.

    `sql` is what the CLI was pushing, and `began` when that started, by the monotonic clock.
    A backend that is known for the CLI's is ended. One that only may be is waited for.
    """
    async with connect(target, "rollout") as connection:
        stopped = time.monotonic()
        while True:
            now = time.monotonic()
            text, arguments = _SQL["end_backends"].render(
                {"sql": sql, "began": now - began, "stopped": now - stopped}
            )
            try:
                rows = await connection.fetch(text, *arguments, timeout=30)
            except FAILURES as error:
                raise ScannerError(
                    f"the CLI's backend could not be ended ({explain(target, error)}), "
                    "and may still commit"
                ) from None
            if not rows:
                return
            if now - stopped > _PATIENCE_SECONDS:
                pids = ", ".join(str(row["pid"]) for row in rows)
                raise ScannerError(
                    f"a backend that may be the CLI's is still there (pid {pids}), and may commit"
                )
            await asyncio.sleep(_INTERVAL)
