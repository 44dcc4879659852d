"""Running a command in a process of its own, forked from one that has done the imports.

Importing takes most of a second, and the tests run thousands of commands. The tests of start-up,
of signals, of packaging and of the tutorial start theirs the ordinary way.
"""

import asyncio
import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress

from scanner.__main__ import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "tests.support.preloaded"])


class Forked:
    """`scanner`, appending to two files. It is used like a process of asyncio's."""

    def __init__(self, arguments, environment, folder, stdout, stderr):
        words = list(map(str, arguments))
        variables = {name: str(value) for name, value in environment.items()}
        self._process = _CONTEXT.Process(
            target=_run, args=(words, variables, folder, stdout, stderr)
        )
        self._process.start()
        self.pid, self.returncode, self._ended = self._process.pid, None, asyncio.Event()
        asyncio.get_running_loop().add_reader(self._process.sentinel, self._reap)

    def _reap(self):
        asyncio.get_running_loop().remove_reader(self._process.sentinel)
        self.returncode = self._process.exitcode
        self._process.close()
        self._ended.set()

    async def wait(self):
        await self._ended.wait()
        return self.returncode

    def send_signal(self, number):
        if self.returncode is not None:
            raise ProcessLookupError(self.pid)
        with suppress(ProcessLookupError):  # it has ended, and the news is on its way
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, environment, folder, stdout, stderr):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(folder)
    for number, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), number)
    sys.argv = ["scanner", *arguments]
    main()
