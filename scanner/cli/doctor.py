"""`scanner doctor`."""

from scanner.cli.command import HOLDS, command, connected
from scanner.doctor.diagnosis import blind_holds, diagnose
from scanner.doctor.report import Severity
from scanner.doctor.unclaimed import unclaimed_state
from scanner.runner.holds import Holds
from scanner.settings import Settings
from scanner.wording import printable


@command(*HOLDS)
async def doctor(settings: Settings) -> int:
    """Check the profiles against the database, read-only, and say how to mend each problem."""
    total = 0
    async with connected(settings) as (db, bindings):
        unclaimed = await unclaimed_state(db, [binding.profile for binding in bindings])
        for binding in bindings:
            remarks = await diagnose(db, binding)
            remarks += await blind_holds(Holds.of(settings, db), binding.profile)
            remarks += [remark for remark in unclaimed if remark.path == binding.profile.path]
            for remark in remarks:
                print(*map(printable, remark.lines), sep="\n")
            count = sum(remark.severity is not Severity.NOTE for remark in remarks)
            print(f"{binding.name}: {count or 'no'} problem{'s' * (count != 1)}")
            total += count
    return 1 if total else 0
