"""The daemon's relays: a task for each profile that has one, beside the worker's pages."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from scanner.daemon.monitor import Monitor
from scanner.errors import DatabaseUnreachable, SchemaError
from scanner.lanes.result import Result
from scanner.observe.metrics import Metrics
from scanner.plan.binding import Binding
from scanner.relay.senders import sender_for
from scanner.runner.relaying import Relay
from scanner.runner.runner import Runner
from scanner.store.page import Status

_IDLE = 1.0  # seconds between looks at an outbox that had nothing due
_LAST_JOBS = 5.0  # seconds that a stopping relay gives its jobs in flight


class Relays:
    def __init__(self, runner: Runner, monitor: Monitor, metrics: Metrics) -> None:
        self._runner, self._monitor, self._metrics = runner, monitor, metrics
        self._woken: dict[Binding, asyncio.Event] = {}
        self._stopping = False

    def starting(self) -> list[Callable[[], Coroutine[Any, Any, None]]]:
        """The relays of profiles that have none yet. That of a replaced profile ends by itself."""
        new = [b for b in self._monitor.profiles if b not in self._woken]
        relays = [Relay(self._runner, b, s) for b in new if (s := sender_for(b.profile))]
        self._woken |= {relay.binding: asyncio.Event() for relay in relays}
        return [partial(self._run, relay) for relay in relays]

    def notice(self, result: Result) -> None:
        """A page that has delivered has put jobs in the outbox."""
        binding = self._monitor.bindings.get(result.ran.profile)
        if result.requests and binding in self._woken:
            self._woken[binding].set()

    async def stop(self) -> None:
        self._stopping = True
        for woken in self._woken.values():
            woken.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_JOBS):
                while self._woken:
                    await asyncio.sleep(0.02)

    async def _run(self, relay: Relay) -> None:
        try:
            async with relay:
                await self._while_wanted(relay)
        finally:
            del self._woken[relay.binding]

    async def _while_wanted(self, relay: Relay) -> None:
        binding, state, woken = relay.binding, self._monitor.state, self._woken[relay.binding]
        while True:
            wanted = self._monitor.bindings.get(binding.name) is binding and not self._stopping
            if not (wanted or (relay.unfinished and state.ready)):
                return
            woken.clear()
            if not (state.ready and await self._step(relay, wanted and not state.unsaved_pause)):
                relay.dispatch.give_back()  # nobody is looking at the pause switch meanwhile
                with suppress(TimeoutError):
                    async with asyncio.timeout(_IDLE):
                        await woken.wait()

    async def _step(self, relay: Relay, claiming: bool) -> bool:
        """Says whether to go on at once."""
        try:
            result = await relay.step(claiming=claiming)
        except (DatabaseUnreachable, SchemaError) as error:
            self._monitor.lost(error)
            return False
        self._metrics.record(result)
        return result.status is Status.OK or (relay.unfinished and not result.error)
