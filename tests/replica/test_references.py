"""A reference whose sweeps read a standby."""

from tests.references.blog import BLOG, DELETE, IDS
from tests.support.waiting import until


async def test_a_parent_that_the_standby_has_not_seen_yet_keeps_its_child(pair, cli):
    await pair.open(BLOG, references=[DELETE])
    await pair.pause_replay()
    await pair.db.execute("insert into posts values (7)")
    await cli.daemon(max_replica_lag="off")
    await until(lambda: pair.db.fetchval("select exists (table scanner.journal)"))
    assert await pair.db.column(IDS) == [1, 2, 4]
