"""The same work on two databases, one of them watched: the application sees no difference."""

import asyncpg

from tests.guest.host import contents
from tests.guest.programs import transcript
from tests.support.waiting import until

TRACES = {
    "lastval": "perform nextval('aside.counter')",
    "a setting": "perform set_config('work_mem', '5MB', true)",
    "a notice": "raise notice 'seen'",
    "a lock": "perform pg_advisory_lock(1)",
}
TRACING = """
create schema aside;
create sequence aside.counter;
create function aside.trace() returns trigger language plpgsql security definer
as $$ begin {}; return null; end $$;
create trigger trace after insert on posts execute function aside.trace();
"""


async def test_the_application_sees_no_difference(plain, watched, daemon):
    for workload, role, proof in [
        ("writes.sql", "writer", "violates check constraint"),
        ("writes.sql", "owner", "INSERT 0 11000"),
        ("migrations.sql", "owner", "drop cascades to constraint"),
    ]:
        expected = await transcript(plain, workload, role)
        assert proof in expected
        assert await transcript(watched, workload, role) == expected
        assert await contents(watched) == await contents(plain)
        # The triggers did fire, and the daemon did read what they noted.
        await until(lambda: watched.fetchval("select count(*) from scanner.causes"))
    assert await daemon.stop() == 0


async def test_the_comparison_notices_a_trigger_that_leaves_a_trace(plain, databases):
    plain.close()

    async def transcript_with(statement):
        db = await databases.create(template=plain.name)
        await db.execute(TRACING.format(statement))
        return await transcript(db, "writes.sql", "writer")

    seen = {name: await transcript_with(statement) for name, statement in TRACES.items()}
    harmless = await transcript_with("null")
    expected = await transcript(plain, "writes.sql", "writer")
    assert harmless == expected
    assert [name for name in TRACES if seen[name] == expected] == []


async def overlap(db, level):
    """The outcome of each step of two sessions whose transactions overlap."""
    one, two = await db.connect(), await db.connect()
    begin = [(one, f"begin isolation level {level}"), (two, f"begin isolation level {level}")]
    commit = [(one, "commit"), (two, "commit")]
    unrelated = [
        (one, "insert into badges (member_id) values (1)"),
        (two, "insert into badges (member_id) values (2)"),
        (one, "insert into events values (2, '2024-01-01')"),
        (two, "insert into events values (1, '2024-01-01')"),
    ]
    write_skew = [
        (one, "insert into badges (member_id) select count(*) from badges"),
        (two, "insert into badges (member_id) select count(*) from badges"),
    ]
    lost_update = [
        (two, "select from badges"),
        (one, "update badges set member_id = member_id + 1"),
        (one, "commit"),
        (two, "update badges set member_id = member_id + 1"),
        (two, "commit"),
    ]
    outcomes = []
    for session, step in [
        *(*begin, *unrelated, *commit),
        *(*begin, *write_skew, *commit),
        *(*begin, *lost_update),
    ]:
        try:
            outcomes.append(await session.execute(step))
        except asyncpg.PostgresError as error:
            outcomes.append(error.sqlstate)
    return outcomes


async def test_overlapping_transactions_end_the_same_way(plain, watched, daemon):
    for level, failures in [("read committed", 0), ("repeatable read", 1), ("serializable", 2)]:
        expected = await overlap(plain, level)
        assert expected.count("40001") == failures
        assert await overlap(watched, level) == expected
    assert await contents(watched) == await contents(plain)
