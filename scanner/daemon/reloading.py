"""Reading the profiles again, on SIGHUP."""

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


async def reload_profiles(db: Database, monitor: Monitor, location: str) -> bool:
    """Swap in all the profiles, or none if a changed one could not run."""
    try:
        bindings = [Binding(profile) for profile in load_profiles(location)]
        for binding in bindings:
            sender_for(binding.profile)
            old = monitor.bindings.get(binding.name)
            if old is None or old.profile != binding.profile:
                remarks = await diagnose(db, binding)
                if errors := [str(r) for r in remarks if r.severity is Severity.ERROR]:
                    raise ProfileError("\n".join(errors))
        await monitor.register(bindings, verify=False)
    except (ScannerError, asyncpg.PostgresError) as error:
        log.error("reload failed; keeping the old profiles", error=describe(error))
        return False
    monitor.bindings = {binding.name: binding for binding in bindings}
    monitor.refresh_soon()
    log.info("reloaded", profiles=list(monitor.bindings))
    return True
