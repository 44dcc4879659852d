"""Keeping the server's idle timeout in force between any two of the driver's writes."""

import asyncio

_FLUSH, _SYNC, _READY = b"H\0\0\0\4", b"S\0\0\0\4", b"Z\0\0\0\5"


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
