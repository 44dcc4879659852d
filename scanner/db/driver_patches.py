"""Two things that asyncpg has no public setting for. Each stands aside where it cannot apply."""

import asyncio
from contextlib import suppress
from functools import cache
from typing import Any

import asyncpg

from scanner.log import log

_KNOWN_DRIVER = "0.32."
_FLUSH, _SYNC, _READY = b"H\0\0\0\4", b"S\0\0\0\4", b"Z\0\0\0\5"


def patch_driver(driver: Any) -> None:
    with suppress(AttributeError, ValueError):
        # To look up a type the driver would turn JIT off for the session, behind a pooler too.
        driver._server_caps = driver._server_caps._replace(jit=False)
    if driver.get_server_version().major >= 17:
        return  # `transaction_timeout` ends any stall
    if not asyncpg.__version__.startswith(_KNOWN_DRIVER):
        _warn(f"asyncpg {asyncpg.__version__} is not a version that the guard is tested with")
    elif not isinstance(driver._transport, asyncio.Transport):
        _warn("the event loop is not asyncio's own")
    else:
        WholeRequests(driver._transport)


@cache
def _warn(reason: str) -> None:
    log.warning(
        "if this process freezes in mid-request, a server before 17 keeps its locks", reason=reason
    )


class WholeRequests(asyncio.Protocol):
    """Ends every request with Sync, so that a client that stalls is always idle in transaction.

    No timeout before PostgreSQL 17 ends a backend that waits between Parse and Sync. The driver
    leaves it there twice: it describes with Flush, and it writes Parse apart from Bind. It has
    no setting for either, so this stands between it and its transport.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        driver = transport.get_protocol()
        assert isinstance(driver, asyncio.Protocol)
        self._driver, self._send = driver, transport.write
        self._parse = b""
        self._description: bytes | None = None  # the reply so far, while one is awaited
        transport.set_protocol(self)
        transport.write = self._write  # type: ignore[method-assign]

    def _write(self, data: "bytes | bytearray | memoryview[int]") -> None:
        request = bytes(data)
        if request.startswith(b"P"):
            if len(request) == 1 + int.from_bytes(request[1:5]):
                self._parse = request
                return
            if request.endswith(_FLUSH):
                request, self._description = request.removesuffix(_FLUSH) + _SYNC, b""
        request, self._parse = self._parse + request, b""
        self._send(request)

    def data_received(self, data: bytes) -> None:
        if self._description is not None:
            # The driver sent no Sync, so it must not see the ReadyForQuery that answers ours.
            self._description = data = self._description + data
            at = 0
            while at + 6 <= len(data) and not data.startswith(_READY, at):
                at += 1 + int.from_bytes(data[at + 1 : at + 5])
            if at + 6 > len(data):
                return
            self._description, data = None, data[:at] + data[at + 6 :]
        self._driver.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._description:
            self._driver.data_received(self._description)
        self._driver.connection_lost(exc)

    def pause_writing(self) -> None:
        self._driver.pause_writing()

    def resume_writing(self) -> None:
        self._driver.resume_writing()
