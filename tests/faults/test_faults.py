"""A short run of the soak, with every kind of fault."""

import pytest

from tests.faults.jobs import JobsTrial
from tests.faults.proxy import Stage
from tests.faults.trial import Trial, plan
from tests.faults.victim import WEIGHTS

_COPY = """
insert into stats_jobs (user_id, scope, target_version, reason, request_key, metadata)
select user_id, scope, target_version, reason, request_key, metadata from stats_jobs
"""
_JOURNAL_AGAIN = """
insert into scanner.journal (profile, source, action, key, before, after)
select profile, source, action, key, before, after from scanner.journal
"""
_AS_SCANNER = "set local scanner.repairing = on; "
# An update that a crash has lost could excuse the write, so the photo starts with a clean ledger.
_TOO_SOON = f"""
delete from ledger.owed where photo = 0; delete from ledger.adjustments where photo = 0;
select ledger.toggle(0); {_AS_SCANNER}
update board.photos set likes = (select count(*) from board.likes where photo = 0) where id = 0
"""
_SABOTAGE = {
    "delete from stats_jobs where reason = 'drift'": {"receipt without a job"},
    "delete from stats_jobs where reason = 'rollover'": {"lost rollover"},
    "delete from stats_jobs where reason = 'catalog'": {"lost token"},
    "insert into ledger.retries select id, 'catalog', 'x', 1e9 from auth.users": {"lost retry"},
    _COPY: {"job without a receipt", "doubled key", "doubled rollover"},
    _AS_SCANNER + "update board.topics set replies = replies - 1": {"lost increment"},
    _AS_SCANNER + "update board.topics set replies = replies": {"right row written"},
    _AS_SCANNER + "delete from board.tallies": {"lost increment", "right row written"},
    "delete from scanner.journal": {"write without a journal entry"},
    _JOURNAL_AGAIN: {"journal entry without a write"},
    "delete from board.votes": {"watched drift", "left in the inbox"},
    "update scanner.cursors set calls = 1": {"swept, not watched"},
    "delete from board.likes": {"careful drift"},
    _TOO_SOON: {"write beside the application"},
}
_PROBLEMS = """
select problem from ledger.problems union select problem from ledger.write_problems
union select problem from ledger.watch_problems union select problem from ledger.careful_problems
"""


async def test_nothing_is_lost_or_doubled_under_any_fault(tmp_path):
    async with Trial(tmp_path, seed=1) as trial:
        await trial.run(plan(24, seed=1))
        assert trial.problems == [], trial.report()
        assert all(trial.reached(Stage.PAGE, fault) for fault in WEIGHTS), trial.report()
        assert trial.in_declared_writes.total(), trial.report()
        assert trial.figures["Declared rows written"], trial.report()
        assert trial.figures["Rows that watching repaired"], trial.report()
        assert trial.figures["Careful writes that mended drift"], trial.report()

        # The verdict is worth something only if each of its checks can fail.
        async with trial.cluster.connect() as connection:
            for sabotage, expected in _SABOTAGE.items():
                await connection.execute(f"begin; {sabotage}")
                found = {row["problem"] for row in await connection.fetch(_PROBLEMS)}
                await connection.execute("rollback")
                assert expected <= found, sabotage


@pytest.mark.parametrize("replica", [False, True])
async def test_jobs_lose_nothing_and_examine_no_row_twice(tmp_path, replica):
    async with JobsTrial(tmp_path, seed=1, replica=replica) as trial:
        await trial.run(4)
        assert trial.problems == []
        assert trial.figures["Rows written"] and trial.figures["Pages"] > 20, trial.figures

        await trial._do("insert into pages select * from pages limit 1")
        assert await trial._ask("select count(*) from problems")
