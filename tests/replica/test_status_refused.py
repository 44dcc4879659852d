"""Servers that refuse the functions that tell where they are in the WAL."""

from tests.support.waiting import until
from tests.tenants.estate import COUNT

UNSUPPORTED = "raise feature_not_supported using message = 'not supported here'"
LAST_COMMIT = "pg_last_xact_replay_timestamp", "timestamptz"
REPLAYED = "pg_last_wal_replay_lsn", "pg_lsn"
INSERTED = "pg_current_wal_insert_lsn", "pg_lsn"


async def replace(pair, name, result, body):
    """In this database only. A built-in function's body cannot be replaced, but its name can."""
    await pair.db.execute(f"""
        alter function pg_catalog.{name} rename to set_aside;
        create function pg_catalog.{name}() returns {result} language plpgsql
        as $$ begin {body}; end $$
    """)
    await pair.catch_up()


async def restore(pair, name):
    await pair.db.execute(
        f"drop function pg_catalog.{name}; alter function pg_catalog.set_aside rename to {name}"
    )
    await pair.catch_up()


async def test_sweep_exits_with_the_reason_when_a_status_function_is_refused(pair, db):
    await pair.add("public")
    await pair.open("select", COUNT)
    for function, body, words in [
        (LAST_COMMIT, UNSUPPORTED, ("the replica refuses", "not supported here")),
        (LAST_COMMIT, "raise insufficient_privilege", ("the replica refuses", "42501")),
        (REPLAYED, "return null", ("does not say how much WAL",)),
        (INSERTED, "raise object_not_in_prerequisite_state", ("the primary refuses", "55000")),
    ]:
        await replace(pair, *function, body)
        refused = (await pair("sweep", code=2)).stderr
        assert all(each in refused for each in (*words, "Unset SCANNER_REPLICA_URL")), refused
        await restore(pair, function[0])

    await replace(pair, *LAST_COMMIT, UNSUPPORTED)
    said = (await pair("doctor", code=1)).stdout
    assert said.startswith("error: ") and "not supported here" in said
    audit = await pair("audit", "--json", code=1, database_url=pair.standby.url(db.name))
    assert [finding["owner"] for finding in audit.lines] == ["2"]
    await pair("sweep", replica_url=None)
    assert await pair.right("public")


async def test_a_passing_error_is_waited_for_and_a_daemon_outlasts_a_refusal(pair, cli):
    await pair.add("public")
    await pair.open("select", COUNT)
    await replace(pair, *LAST_COMMIT, "raise out_of_memory")
    said = (await pair("doctor", code=1)).stdout
    assert said.startswith("warning: ") and "does not answer" in said
    await restore(pair, LAST_COMMIT[0])

    await replace(pair, *LAST_COMMIT, UNSUPPORTED)
    daemon = await cli.daemon()
    await until(lambda: any("not supported here" in e["reason"] for e in daemon.events("held")))
    await restore(pair, LAST_COMMIT[0])
    await until(lambda: pair.right("public"))
