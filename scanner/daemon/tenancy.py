"""Following the schemas of profiles that have tenants, as they come and go."""

import asyncio
import math
import time
from collections.abc import Sequence

import asyncpg

from scanner.daemon.monitor import Monitor
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.errors import DatabaseUnreachable, ScannerError
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.plan.tenant import Tenant
from scanner.profile.model import Profile
from scanner.profile.schemas import narrowed
from scanner.tenants.admission import admit
from scanner.tenants.finding import find_tenants

_EVERY, _SHARE = 2.0, 0.0015  # seconds between looks; or more, to keep to this share of the time
_LONGEST_GAP, _LONGEST_BACKOFF = 30.0, 300.0


class Tenancy:
    """One profile's. It runs beside the pages, so a tenant that is slow to set up stops none."""

    def __init__(
        self,
        db: Database,
        monitor: Monitor,
        root: Binding,
        only: Sequence[str],
        before: Sequence[Profile] = (),
    ) -> None:
        """`before` is what the daemon ran until this reload."""
        self._db, self._monitor, self._root = db, monitor, root
        self._only, self._before = only, before
        self._known: dict[Tenant, Binding] = {}
        self._failed: dict[Tenant, tuple[float, float]] = {}  # the last wait, and when it ends
        self._own_names: Sequence[str] = ()

    @property
    def _wanted(self) -> bool:
        return self._monitor.bindings.get(self._root.name) is self._root

    async def run(self) -> None:
        """Until the profile is reloaded."""
        monitor, gap = self._monitor, _EVERY
        while self._wanted:
            try:
                gap = max(_EVERY, await self._follow() / _SHARE) if monitor.state.ready else 0.05
            except DatabaseUnreachable as error:
                monitor.lost(error)
            except (ScannerError, asyncpg.PostgresError) as error:
                monitor.complain("cannot list the tenants", describe(error))
                monitor.state.unlisted[self._root.name], gap = describe(error), _EVERY
            await asyncio.sleep(min(gap, _LONGEST_GAP))

    async def _follow(self) -> float:
        """Gives the seconds that it took to look."""
        monitor, profile, began = self._monitor, self._root.profile, time.monotonic()
        tenants = await find_tenants(self._db, profile, self._own_names)
        chosen = narrowed([tenant.schema for tenant in tenants], self._only)
        seconds = time.monotonic() - began
        if not self._wanted:
            return seconds
        monitor.state.unlisted.pop(profile.name, None)
        if not chosen:
            monitor.complain("no schema matches `schemas`", f"{profile.name} has no tenants")
        for gone in (b for b in self._known.values() if b.schema not in chosen):
            log.info("tenant gone; its state is kept", profile=profile.name, schema=gone.schema)
            monitor.bindings.pop(gone.name, None)
            monitor.refresh_soon()

        known, due = {}, []
        for tenant in (tenant for tenant in tenants if tenant.schema in chosen):
            known[tenant] = self._known.get(tenant) or Binding(profile, tenant)
            self._own_names = tenant.own_names
            if tenant not in self._known or self._failed.get(tenant, (0, math.inf))[1] <= began:
                due.append(known[tenant])
        if due:
            await self._admit(due)
        self._known, self._before = known, ()
        return seconds

    async def _admit(self, tenants: Sequence[Binding]) -> None:
        monitor = self._monitor
        loaded = [binding.profile for binding in monitor.profiles]
        async for each in admit(self._db, tenants, loaded, self._before):
            if not self._wanted:
                return
            assert each.binding.tenant
            if each.registered:
                monitor.bindings[each.binding.name] = each.binding
            wait, _ = self._failed.pop(each.binding.tenant, (1.0, 0.0))
            if each.problem:
                wait = min(2 * wait, _LONGEST_BACKOFF)
                self._failed[each.binding.tenant] = wait, time.monotonic() + wait
                each.warn()
        log.info("tenants taken on", profile=self._root.name, count=len(tenants))
        monitor.refresh_soon()
