"""Waiting for a condition instead of sleeping, and for programs that may be absent."""

import asyncio
import inspect
import os
import shutil
import subprocess
import time

import pytest


async def until(condition, timeout=60):
    """Poll a plain or async function until it gives something true, and return that."""
    began = time.monotonic()
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        waited = time.monotonic() - began
        assert waited < timeout, f"still {value!r} after {timeout} s"
        # What has taken long already is asked about less often, since asking takes its processor.
        await asyncio.sleep(min(0.01 + waited / 10, 0.2))


def missing(what):
    """Skip on a laptop; in CI everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require(program):
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin") or missing(program)


def require_gems(*names):
    probe = [require("ruby"), "-e", "ARGV.each { |name| gem name }", *names]
    if subprocess.run(probe, capture_output=True).returncode:
        missing(f"the gems {', '.join(names)} (on Debian, ruby-NAME)")
