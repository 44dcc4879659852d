"""`scanner doctor`."""

from scanner.cli.command import HOLDS, command, connected
from scanner.doctor.careful import recommend_careful
from scanner.doctor.diagnosis import blind_holds, diagnose
from scanner.doctor.publications import check_publications
from scanner.doctor.report import Severity
from scanner.doctor.tenants import check_schemas
from scanner.doctor.unclaimed import unclaimed_state
from scanner.runner.holds import Holds
from scanner.settings import Settings
from scanner.wording import printable


@command("replica_url", *HOLDS)
async def doctor(settings: Settings) -> int:
    """Check the profiles against the database, read-only, and say how to mend each problem."""
    total = 0
    async with connected(settings) as (db, bindings):
        unclaimed = [] if settings.schemas else await unclaimed_state(db, bindings)
        published = await check_publications(db, bindings[0].profile.path)
        for binding in bindings:
            if binding.is_root:
                remarks = await check_schemas(db, binding.profile)
            else:
                remarks = await diagnose(db, binding)
            if not binding.tenant:
                remarks += await blind_holds(Holds.of(settings, db), binding.profile)
                remarks += [remark for remark in unclaimed if remark.path == binding.profile.path]
            if binding is bindings[0]:  # it is about the database, so it is said once
                remarks += published
            advice = [] if binding.tenant else recommend_careful(binding.profile)
            for remark in remarks + advice:
                print(*map(printable, remark.lines), sep="\n")
            count = sum(remark.severity is not Severity.NOTE for remark in remarks)
            if remarks or not binding.is_root:
                print(printable(f"{binding.name}: {count or 'no'} problem{'s' * (count != 1)}"))
            total += count
    return 1 if total else 0
