"""`watch = true` on groups, references and rules."""

import pytest

from tests.careful.steps import Clocked
from tests.declared.shop import Shop
from tests.groups.steps import PLACES, gap, playlists

SCHEMA = f"""{playlists(3, 4)}
    create table covers (id integer primary key, list_id integer, artist text);
    insert into covers values (1, 1, 'Ada'), (2, 4, 'Bo');
    insert into lists values (4);
"""
WATCHED = {"watch": True, "every": "1h"}
COVER = {"table": "covers", "column": "list_id", "to": "lists", "orphans": "delete"}
DISTINCT = {"name": "r", "table": "tracks", "require": "count(distinct place) = count(*)"}
WRITTEN = "select distinct owner_id from scanner.journal"
REPORTED = "select owner_id from scanner.marks where reported"
REPEAT = "update tracks set place = 1 where list_id = 2 and place = 2"


@pytest.fixture
def clocked(db, cli, engines):
    return Clocked(Shop(db, cli), engines)


@pytest.mark.parametrize(
    ("kind", "source", "write", "found", "owner"),
    [
        ("derived", PLACES, gap("list_id = 2"), WRITTEN, "2"),
        ("references", COVER, "delete from lists where id = 4", WRITTEN, "4"),
        ("references", COVER, "update covers set list_id = 9 where id = 1", WRITTEN, "9"),
        ("rules", DISTINCT | {"together": "list_id"}, REPEAT, REPORTED, "2"),
        (
            "rules",
            DISTINCT | {"require": "place > 0"},
            "insert into tracks values (99, 1, 0)",
            REPORTED,
            "99",
        ),
    ],
)
async def test_a_write_is_followed_with_no_sweep(clocked, kind, source, write, found, owner):
    await clocked.open(SCHEMA, **{kind: [source | WATCHED]})
    await clocked.sweep()
    await clocked.db.execute(write)
    await clocked.wait(4)
    assert await clocked.db.column(found) == [owner]


@pytest.mark.parametrize("together", ["lower(artist)", ["list_id", "artist"]])
async def test_a_rule_whose_owner_is_computed_is_swept_sooner(clocked, together):
    rule = {"name": "r", "table": "covers", "together": together, "require": "count(*) = 1"}
    await clocked.open(SCHEMA, rules=[rule | WATCHED])
    assert "sweep forward" in (await clocked.shop("doctor", code=None)).stdout
    await clocked.sweep()
    await clocked.db.execute("insert into covers values (3, 1, 'Ada')")
    await clocked.work()
    assert (await clocked.status())["watch"]["sweep_owed"]
