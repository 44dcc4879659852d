"""`scanner run`."""

from scanner.cli.command import HOLDS, command, opened
from scanner.log_format import configure_logging
from scanner.observe.background_stderr import BackgroundStderr
from scanner.plan.binding import Binding
from scanner.settings import Settings
from scanner.tenants.finding import chosen_profiles


@command(
    *("pace", "page_size", "rollover_limit", "scan_interval", "rollover_interval"),
    *("page_target", "duty_cycle", "journal_keep", *HOLDS, "http_host", "http_port"),
    "replica_url",
)
async def run(settings: Settings) -> None:
    """Run the daemon. SIGUSR1 pauses, SIGUSR2 resumes, SIGHUP reloads, SIGTERM exits."""
    from scanner.daemon.service import Service  # the other commands start faster without it

    stderr = BackgroundStderr()
    configure_logging(settings.log_level, settings.log_format, stderr)
    try:
        async with opened(settings) as (db, profiles):
            bindings = [Binding(p) for p in chosen_profiles(profiles, settings.schemas)]
            await Service(settings, db, bindings, lambda: stderr.dropped).run()
    finally:
        stderr.finish()
