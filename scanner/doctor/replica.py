"""Whether sweeps could read the replica: it is our standby, and each check runs on it."""

from scanner.check.step import check_of
from scanner.db.database import Database
from scanner.db.failures import RECORDED, ConnectionLost, describe
from scanner.db.replica import Refused, Unusable
from scanner.doctor.report import Remark, Severity
from scanner.plan.binding import Binding

_ONLY_SWEEPS = "Sweeps wait while this lasts. Without SCANNER_REPLICA_URL they read the primary."


async def check_replica(db: Database, binding: Binding, *, checks: bool) -> list[Remark]:
    """With `checks`, each is run there on no rows, which needs all its tables and privileges."""
    if not db.replica:
        return []
    path, remarks = binding.profile.path, []
    sources = list(binding.profile.all_sources.values()) if checks else []
    try:
        await db.replica.require()
        for source in sources:
            try:
                async with db.replica.transaction(binding.schema) as (tx, _):
                    check = await check_of(tx, binding, source)
                    if (watermark := await check.watermark(tx)) is not None:
                        await check.examine(tx, None, watermark, 0, 0)
            except (ConnectionLost, *RECORDED) as error:
                message = f"on the replica: {describe(error).removeprefix(f'{path}: ')}"
                remarks.append(Remark(Severity.ERROR, path, source.label, message))
    except Unusable as problem:
        severity = Severity.ERROR if isinstance(problem, Refused) else Severity.WARNING
        remarks.append(Remark(severity, path, "", str(problem), (_ONLY_SWEEPS,)))
    finally:
        binding.lookups.forget()  # the replica's tables may be older than the primary's
    return remarks
