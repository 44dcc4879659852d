"""One source that does not fit the database stops no other from being audited or rehearsed."""

import pytest

import scanner
from scanner.errors import ScannerError
from tests.declared.shop import COUNT, LIKES, Shop

GONE = COUNT | {"name": "gone", "table": "no_such_table"}
NAMED = "shop/gone was left out: "


@pytest.fixture
async def shop(db, cli):
    await db.execute(LIKES + "insert into posts values (1, 5), (2, 0)")
    shop = Shop(db, cli)
    shop.declare(GONE, COUNT)
    return shop


@pytest.mark.parametrize("flags", [(), ("--owner", "1"), ("--limit", "1")])
async def test_audit_lists_the_rest_and_names_it(shop, flags):
    done = await shop("audit", "--json", *flags, code=2)
    assert [(line["source"], line["owner"]) for line in done.lines] == [("posts", "1")]
    last = done.stderr.splitlines()[-1]
    assert last.startswith(f"scanner: {NAMED}") and "no_such_table" in last


async def test_the_python_audit_raises_after_the_last_finding(shop):
    findings = scanner.audit(shop.db.url, shop.path)
    assert next(findings).owner == "1"
    with pytest.raises(ScannerError, match=NAMED):
        next(findings)


async def test_rehearse_tries_the_rest_and_names_it(shop):
    asking = {"action": "request"}
    repair = {"sql": "update posts set likes_count = 0 from request where id = owner"}
    shop.declare(COUNT | asking, GONE | asking, COUNT | asking | {"name": "again"}, repair=repair)
    done = await shop("rehearse", code=2)
    assert done.stdout.count("1 owner tried, 1 repaired") == 2 and NAMED in done.stderr
