"""What the tests of production setups share."""

from scanner.db.database import Database
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from tests.declared.shop import LIKES, SALES

# For the entries COUNT and DAILY: two wrong posts, and a wrong, a missing and an extra day.
DAMAGED_SHOP = f"""{LIKES}{SALES}
insert into posts select n, 9 from generate_series(1, 2) n;
insert into sales values (1, '2030-01-01', 5), (2, '2030-01-01', 5);
insert into daily values (2, '2030-01-01', 4, null), (3, '2030-01-01', 4, 'closed');
"""
_CONTENTS = "select p::text from posts p union all select d::text from daily d order by 1"


async def mend_list_and_undo(shop):
    """Every command that a declared entry has, on DAMAGED_SHOP."""
    damaged = await shop.rows(_CONTENTS)
    await shop("doctor")
    assert len(await shop.findings()) == len(await shop.rows((await shop("sql")).stdout)) == 5
    holder = await shop.hold("select from posts where id = 1 for update")
    await shop("sweep", code=1)
    assert await shop.rows("select subject from scanner.rechecks") == [("1",)]
    await holder.execute("rollback")
    await shop("sweep")
    assert await shop.findings() == []
    actions = sorted(entry["action"] for entry in await shop.history())
    assert actions == ["delete", "insert", "update", "update", "update"]
    for source in ("posts", "daily"):
        await shop("undo", "--source", source, "--since", "1h")
    assert await shop.rows(_CONTENTS) == damaged
    assert [entry["undone"] for entry in await shop.history()] == [True] * 5


def url_of(db, role):
    return db.url.replace("//postgres:", f"//{role}:")


def connect(url):
    return Database(parse_target(url), Limits(30, 1))
