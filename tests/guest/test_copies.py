"""Copies of a watched database load, take writes, and can be watched in their turn."""

import pytest

from tests.guest.host import assert_watched, contents, empty_database, install
from tests.guest.programs import load, run, transcript


async def copy_of(db, databases, flags):
    copy = await empty_database(databases)
    if "-n" in flags:
        await copy.execute("drop schema public")  # such a dump creates the schemas that it names
    await load(copy, await run(db, "pg_dump", *flags))
    await copy.execute("grant usage on schema public to writer")
    return copy


@pytest.mark.parametrize("flags", ["", "-N scanner", "-n public"])
async def test_a_dump_loads_and_its_copy_takes_writes(plain, watched, databases, cli, flags):
    expected = await copy_of(plain, databases, flags.split())
    copy = await copy_of(watched, databases, flags.split())

    async def assert_same_writes():
        seen = await transcript(copy, "writes.sql", "writer")
        assert "INSERT 0 11000" in seen
        assert seen == await transcript(expected, "writes.sql", "writer")
        assert await contents(copy) == await contents(expected)

    await assert_same_writes()
    await install(cli, copy)
    await assert_same_writes()
    await assert_watched(cli, copy)


async def test_a_database_made_from_a_watched_template_is_watched(watched, databases, cli):
    watched.close()
    copy = await databases.create(template=watched.name)
    await assert_watched(cli.use(database_url=copy.url), copy)
