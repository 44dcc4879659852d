"""Examining tables in other processes, since comparing formulas keeps one core busy for each.

A worker is this module, run as a program. It is sent the settings and the samples once, and then
the name of one table at a time. It reads through a runner of its own, with the same holds.
"""

import asyncio
import gc
import io
import os
import pickle
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

from scanner.discover.account import Discovery
from scanner.discover.examination import Examination, Ground
from scanner.discover.reading import Reader
from scanner.discover.sample import Sample
from scanner.errors import ScannerError
from scanner.log_format import configure_logging
from scanner.runner.runner import Runner
from scanner.settings import Settings

Examine = Callable[[str], Awaitable[Discovery]]
_GONE = (asyncio.IncompleteReadError, ConnectionError)
_TIME_TO_LEAVE = 3  # seconds, in which a worker cancels its statement


@dataclass
class _Line:
    """One end of a socket. A sample that both ends have goes by its name, and stays itself."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    samples: Mapping[str, Sample] = field(default_factory=dict)

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_connection(sock=end))

    async def send(self, message: object) -> None:
        _NamingSamples(buffer := io.BytesIO()).dump(message)
        await self.send_pickled(buffer.getvalue())

    async def send_pickled(self, message: bytes) -> None:
        self.writer.write(len(message).to_bytes(8) + message)
        await self.writer.drain()

    async def receive(self) -> Any:
        size = int.from_bytes(await self.reader.readexactly(8))
        message = io.BytesIO(await self.reader.readexactly(size))
        return _FindingSamples(message, self.samples).load()


class _NamingSamples(pickle.Pickler):
    def persistent_id(self, obj: object) -> str | None:
        return obj.table.name if isinstance(obj, Sample) else None


class _FindingSamples(pickle.Unpickler):
    def __init__(self, message: io.BytesIO, samples: Mapping[str, Sample]) -> None:
        super().__init__(message)
        self._samples = samples

    def persistent_load(self, name: str) -> Sample:
        return self._samples[name]


@asynccontextmanager
async def workers(count: int, settings: Settings, ground: Ground) -> AsyncIterator[list[Examine]]:
    opening = cache(lambda: pickle.dumps((settings, ground)))  # made while they start
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(_worker(opening, ground)) for _ in range(count)]


@asynccontextmanager
async def _worker(opening: Callable[[], bytes], ground: Ground) -> AsyncIterator[Examine]:
    """It ends when its socket closes, so also if this process is killed."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__),
            stdin=theirs.fileno(),
            stdout=asyncio.subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for this process to handle
        )
    line = await _Line.over(ours)

    async def examine(name: str) -> Discovery:
        try:
            if not line.samples:
                await line.send_pickled(opening())
                line.samples = ground.samples
            await line.send(name)
            answer: Discovery | ScannerError = await line.receive()
        except _GONE:
            raise ScannerError(
                f"the process that examined {name} ended with status {await process.wait()}. "
                "If memory ran out, give --jobs 1"
            ) from None
        if isinstance(answer, ScannerError):
            raise answer
        return answer

    try:
        yield examine
    finally:
        line.writer.transport.abort()
        try:
            await asyncio.wait_for(process.wait(), _TIME_TO_LEAVE)
        except TimeoutError:
            process.kill()


async def _serve() -> None:
    line = await _Line.over(socket.socket(fileno=sys.stdin.fileno()))
    settings, ground = await line.receive()
    line.samples = ground.samples
    configure_logging(settings.log_level, settings.log_format)
    gc.freeze()

    async def answer(name: str) -> None:
        try:
            await line.send(await examination.examine(name))
        except ScannerError as error:
            await line.send(error)

    async with settings.database() as db, asyncio.TaskGroup() as tasks:
        examination = Examination(Reader(Runner.to_the_end(settings, db)), ground)
        while True:  # it goes on listening, so that a closed socket cancels the work
            tasks.create_task(answer(await line.receive()))


if __name__ == "__main__":
    gc.set_threshold(1_000_000)
    try:
        asyncio.run(_serve())
    except* _GONE:
        pass  # that is how it is told to end
