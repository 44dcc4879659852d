"""Reading the profiles again, on SIGHUP."""

from datetime import datetime

import asyncpg

from scanner.daemon.monitor import Monitor
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.doctor.diagnosis import diagnose
from scanner.doctor.report import Severity
from scanner.errors import ProfileError, ScannerError
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.profile.loading import load_profiles
from scanner.relay.senders import sender_for
from scanner.settings import Settings
from scanner.store.page import database_time
from scanner.tenants.finding import chosen_profiles, find_tenants

_TRIED = 5


async def reload_profiles(db: Database, monitor: Monitor, settings: Settings) -> datetime | None:
    """Swap in all the profiles, and say when. If a changed one could not run, none is."""
    try:
        profiles = chosen_profiles(load_profiles(settings.profile), settings.schemas)
        bindings = [Binding(profile) for profile in profiles]
        for binding in bindings:
            sender_for(binding.profile)
            old = monitor.bindings.get(binding.name)
            if old is None or old.profile != binding.profile:
                await _require_sound(db, binding)
        await monitor.register(bindings, verify=False)
        async with db.transaction(read_only=True) as tx:
            moment = await database_time(tx)
    except (ScannerError, asyncpg.PostgresError) as error:
        log.error("reload failed; keeping the old profiles", error=describe(error))
        return None
    monitor.bindings = {binding.name: binding for binding in bindings}
    monitor.refresh_soon()
    log.info("reloaded", profiles=list(monitor.bindings))
    return moment


async def _require_sound(db: Database, binding: Binding) -> None:
    """With tenants, one that it fits will do: the fault of another is not the profile's."""
    tenants = await find_tenants(db, binding.profile) if binding.is_root else []
    tried = [Binding(binding.profile, t) for t in tenants[:: max(len(tenants) // _TRIED, 1)]]
    errors: list[str] = []
    for each in tried if binding.is_root else [binding]:
        errors = [str(r) for r in await diagnose(db, each) if r.severity is Severity.ERROR]
        if not errors:
            return
    if errors:
        raise ProfileError("\n".join(errors))
