"""`audit --baseline`: only what is new fails the run."""

import pytest

from tests.careful.steps import liked
from tests.declared.shop import COUNT

TITLED = COUNT | {"columns": COUNT["columns"] | {"title": "null"}}
RULE = {"name": "few", "table": "likes", "owner": "post_id", "require": "id < 100"}


async def known(shop, *, plan=False):
    path = shop.cli.folder / "known.jsonl"
    if plan:
        await shop("plan", "-o", str(path))
    else:
        path.write_text((await shop("audit", "--json", code=1)).stdout)
    return path


@pytest.mark.parametrize("plan", [False, True])
async def test_known_findings_pass_though_their_values_move(shop, plan):
    await shop.open(liked(30, "id <= 3"), TITLED)
    baseline = ("--baseline", str(await known(shop, plan=plan)))
    await shop.db.execute(
        "update posts set likes_count = case id when 1 then 1 else 7 end where id < 3"
    )
    done = await shop("audit", *baseline)
    assert done.stdout == "" and "0 new findings, 2 known, 1 gone" in done.stderr

    await shop.db.execute("update posts set title = 'x' where id in (3, 4)")
    assert [line["owner"] for line in await shop.findings(*baseline)] == ["3", "4"]
    done = await shop("audit", *baseline, "--owner", "2")
    assert "1 known" in done.stderr and "gone" not in done.stderr
    assert len(await shop.findings(*baseline, "--limit", "1")) == 1


async def test_a_rules_owner_is_known_only_as_often_as_it_was(shop):
    await shop.open(liked(5) + "insert into likes values (100, 1)", rules=[RULE])
    baseline = ("--baseline", str(await known(shop)))
    assert await shop.findings(*baseline) == []
    await shop.db.execute("insert into likes values (101, 1)")
    assert len(await shop.findings(*baseline)) == 1


async def test_a_file_from_windows_and_a_renamed_source(shop):
    await shop.open(liked(30, "id <= 3"), COUNT)
    path = await known(shop)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    shop.declare(COUNT | {"name": "counts", "renamed_from": "posts"})
    assert "3 known, 0 gone" in (await shop("audit", "--baseline", str(path))).stderr
    path.write_text("")
    assert len(await shop.findings("--baseline", str(path))) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read it"),
        (b"shop\tposts\t1\tid=1: likes_count is 9", "line 1: it is no line of a baseline"),
        (b'{"profile": "shop", "sour', "line 1: it is cut short"),
        (b'{"kind": "value"}', "scanner audit --json"),
        ('{"profile": "shop"}'.encode("utf-16"), "save it as UTF-8"),
    ],
)
async def test_a_file_that_is_no_baseline_is_refused(shop, content, message):
    await shop.open(liked(3), COUNT)
    path = shop.cli.folder / "known.jsonl"
    if content:
        path.write_bytes(content)
    assert message in (await shop("audit", "--baseline", str(path), code=2)).stderr
