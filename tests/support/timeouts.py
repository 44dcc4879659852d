"""A statement timeout that strikes one chosen statement, however slow or fast the machine is."""

import time
from types import SimpleNamespace

import asyncpg

from scanner.db import transaction
from scanner.db.connection import Connection

TIME_OUT = "pg_sleep(pg_cancel_backend(pg_backend_pid())::integer * 60)"


def cancels_are_timeouts(monkeypatch, timeout=30):
    """The server cancels a statement that calls TIME_OUT, and the engine's clock then jumps."""
    clock, fetch = SimpleNamespace(jumped=0, monotonic_ns=time.monotonic_ns), Connection.fetch
    clock.monotonic = lambda: time.monotonic() + clock.jumped

    async def fetch_and_jump(*arguments):
        try:
            return await fetch(*arguments)
        except asyncpg.QueryCanceledError:
            clock.jumped += timeout
            raise

    monkeypatch.setattr(transaction, "time", clock)
    monkeypatch.setattr(Connection, "fetch", fetch_and_jump)
