"""The flags and messages of `discover`, and `init` on top of it."""

import asyncio
import os
import pty
import re
import tomllib

import pytest

from tests.discover.steps import by_name, family
from tests.support.waiting import until

SEVERAL = f"""
    create schema shop; create schema "Old Shop";
    {family()}
    {family("shop.orders", "shop.lines", "line_count")}
    {family('"Old Shop"."Carts"', "public.items", '"Items"')}
"""
MEMBERS, ORDERS = "public.members.post_count", "shop.orders.line_count"
CARTS = '"Old Shop"."Carts".Items'


async def test_an_empty_result_says_what_was_looked_at(db, scanner, tmp_path):
    done = await scanner("discover")
    assert tomllib.loads(done.stdout) == {}
    assert "0 tables" in done.stderr or "no tables" in done.stderr

    await db.execute(family() + "alter table members drop post_count")
    done = await scanner("discover")
    assert tomllib.loads(done.stdout) == {}
    assert "2 tables" in done.stderr
    assert (await scanner("discover", "--json", "-o", "found.toml")).stdout == ""
    assert not (tmp_path / "found.toml").exists()


async def test_schema_and_table_narrow_it(db, scanner):
    await db.execute(SEVERAL)
    for flags, expected in [
        ([], {MEMBERS, ORDERS, CARTS}),
        (["--schema", "shop"], {ORDERS}),
        (["--schema", "shop", "--schema", "public"], {MEMBERS, ORDERS}),
        (["--table", "members"], {MEMBERS}),
        (["--table", "shop.orders", "--table", '"Old Shop"."Carts"'], {ORDERS, CARTS}),
        (["--table", "posts"], set()),
    ]:
        assert set(by_name(await scanner("discover", "--json", *flags))) == expected, flags


async def test_tables_of_one_name_in_two_schemas_get_an_entry_each(db, scanner):
    await db.execute(f"create schema other; {family()} {family('other.members', 'other.posts')}")
    await db.execute("update other.members set post_count = 9 where id = 7")
    assert len((await scanner("discover", "--json", "-o", "found.toml")).lines) == 2
    await scanner("doctor", profile="found.toml")
    assert (await scanner("audit", "--json", profile="found.toml", code=1)).json["owner"] == "7"


@pytest.mark.parametrize(
    ("flag", "name"), [("--schema", "nope"), ("--table", "nope"), ("--table", "a b")]
)
async def test_an_unknown_name_is_refused(db, scanner, flag, name):
    await db.execute(family())
    done = await scanner("discover", flag, name, code=2)
    assert name in done.stderr and "No such" not in done.stderr
    assert done.stdout == ""


async def test_it_never_overwrites_a_file(db, scanner, tmp_path):
    await db.execute(family())
    (tmp_path / "mine.toml").write_text("precious")
    assert "mine.toml" in (await scanner("discover", "-o", "mine.toml", code=2)).stderr
    assert (tmp_path / "mine.toml").read_text() == "precious"
    assert "nowhere" in (await scanner("discover", "-o", "nowhere/new.toml", code=2)).stderr


async def test_the_scanners_own_tables_are_left_out(forum, cli):
    async def looked_at():
        done = await cli("discover", database_url=forum.db.url)
        return re.findall(r"\d+ tables", done.stderr)

    before = await looked_at()
    await forum.engine()
    assert await looked_at() == before != []


async def test_a_terminal_gets_progress_and_a_pipe_only_the_profile(db, scanner, tmp_path):
    await db.execute(family())
    screen, terminal = pty.openpty()
    with (tmp_path / "found.toml").open("w") as stdout:
        streams = {"stdout": stdout, "stderr": terminal}
        process = await scanner.spawn(["discover"], {}, {"TERM": "xterm"}, **streams)
    shown = bytearray()
    loop = asyncio.get_running_loop()
    loop.add_reader(screen, lambda: shown.extend(os.read(screen, 65536)))
    try:
        assert await process.wait() == 0
        await until(lambda: b"post_count" in shown)
    finally:
        loop.remove_reader(screen)
        os.close(screen)
        os.close(terminal)
    assert b"\x1b[" in shown
    assert tomllib.loads((tmp_path / "found.toml").read_text())["derived"]


async def test_init_starts_from_what_is_found(db, scanner):
    await db.execute(f"""{family()} {family("teams", "goals", "goal_count")}
        alter table members add spent bigint;
        update members set spent = (select sum(cents) from posts where member_id = members.id);
        update members set spent = -1 where id = 7
    """)
    assert "goal_count" not in (await scanner("init", "members")).stdout
    await scanner("init", "members", "-o", "new.toml")
    await scanner("doctor", profile="new.toml")
    finding = (await scanner("audit", "--json", profile="new.toml", code=1)).json
    assert (finding["key"], finding["stored"]) == ({"id": "7"}, {"spent": "-1"})
