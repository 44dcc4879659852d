"""Waiting for a condition instead of sleeping, and for programs that may be absent."""

import asyncio
import inspect
import os
import shutil
import time

import pytest


async def until(condition, timeout=60):
    """Poll a plain or async function until it gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        await asyncio.sleep(0.03)


def missing(what):
    """Skip on a laptop; in CI everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require(program):
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin") or missing(program)
