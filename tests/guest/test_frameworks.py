"""PDO, Django and Rails do the same on a watched database as on a plain one."""

import asyncio
import json
import subprocess
import sys

import pytest

from tests.guest.host import assert_watched, contents, empty_database, install, start_daemon
from tests.guest.programs import HERE, load, run
from tests.support.waiting import missing, require

USER = """
insert into auth_user (password, is_superuser, username, first_name, last_name, email, is_staff,
    is_active, date_joined, last_login)
values ('', false, 'ada', '', '', '', false, true, '2025-01-01', '2025-01-01');
select lastval();
"""
WRITES = """
insert into members (name) values ('eve') returning id;
insert into posts (member_id) values (1) returning id;
insert into attachments values (lastval()) returning *;
update posts set body = 'edited';
delete from posts;
truncate badges;
"""


@pytest.fixture(scope="session")
def php():
    if subprocess.run([require("php"), "--ri", "pdo_pgsql"], capture_output=True).returncode:
        missing("PHP's pdo_pgsql (Debian's php-pgsql)")
    return "php"


@pytest.fixture(scope="session")
def rails():
    probe = [require("ruby"), "-e", "gem 'activerecord'; gem 'pg'"]
    if subprocess.run(probe, capture_output=True).returncode:
        missing("the gems activerecord and pg (Debian's ruby-activerecord and ruby-pg)")

    async def rails(db, *arguments):
        await run(db, "ruby", HERE / "rails.rb", *arguments)

    return rails


async def test_pdo_reads_the_ids_of_its_own_rows(php, plain, watched, daemon):
    for role, post in [("owner", "1000"), ("writer", "1001")]:
        for db in (plain, watched):
            output = await run(db, php, HERE / "pdo.php", role=role)
            assert json.loads(output) == [post, post, post, 4]
    assert await contents(watched) == await contents(plain)


async def test_django_migrates_and_flushes_the_same(databases, cli):
    plain, watched = await empty_database(databases), await empty_database(databases)

    async def manage(*arguments):
        command = (sys.executable, HERE / "django_site.py", *arguments)
        expected, seen = await asyncio.gather(run(plain, *command), run(watched, *command))
        assert seen == expected
        return seen

    await manage("migrate", "auth", "0001")
    await install(cli, watched, HERE / "django_site.toml")
    await start_daemon(cli, watched)
    assert await load(watched, USER) == await load(plain, USER)
    assert "Applying auth.0008_alter_user_username_max_length... OK" in await manage("migrate")
    await manage("flush", "--no-input")
    assert await load(watched, USER) == await load(plain, USER)
    users = "select id, username from auth_user"
    assert await watched.fetch(users) == await plain.fetch(users) == [(1, "ada")]
    assert "blind" not in (await cli("status")).stdout


async def test_rails_dumps_the_same_schema_rb(rails, plain, watched, databases, cli, tmp_path):
    expected, seen = tmp_path / "plain.rb", tmp_path / "watched.rb"
    await asyncio.gather(
        rails(plain, "dump", "ruby", expected), rails(watched, "dump", "ruby", seen)
    )
    assert seen.read_text() == expected.read_text()
    copy = await empty_database(databases)
    await rails(copy, "load", "ruby", seen)
    await install(cli, copy)
    await assert_watched(cli, copy)


@pytest.mark.parametrize("flags", [[], ["--exclude-schema=scanner"]], ids=["whole", "excluded"])
async def test_rails_loads_structure_sql(rails, plain, watched, databases, tmp_path, flags):
    async def write_to_copy(db):
        file, copy = tmp_path / f"{db.name}.sql", await empty_database(databases)
        await rails(db, "dump", "sql", file, *flags)
        await rails(copy, "load", "sql", file)
        return await load(copy, WRITES), await contents(copy)

    expected, seen = await asyncio.gather(write_to_copy(plain), write_to_copy(watched))
    assert seen == expected
