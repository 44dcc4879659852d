"""The application's database: connections to its primary, and its standby if it has one."""

from typing import Self

from scanner.db.pool import Pool
from scanner.db.replica import Replica


class Database(Pool):
    """Its own transactions run on the primary."""

    replica: Replica | None = None  # the standby that sweeps read

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.replica:
            await self.replica.close()
        self.close_idle()
