"""A careful source whose sweeps read a standby."""

from tests.careful.steps import CAREFUL, liked
from tests.support.waiting import until

HELD_OR_WRITTEN = """
select exists (select from scanner.rechecks where state = 'waiting')
    or exists (table scanner.journal)
"""


async def test_a_surge_that_the_standby_has_not_seen_yet_writes_nothing(pair, cli):
    await pair.open(liked(200, "id = 7"), CAREFUL | {"settle": "300ms"})
    await pair.pause_replay()
    await pair.db.execute("truncate likes")
    await cli.daemon(max_replica_lag="off")
    await until(lambda: pair.db.fetchval(HELD_OR_WRITTEN))
    assert await pair.rows("table scanner.journal") == []
