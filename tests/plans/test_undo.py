"""`scanner undo --plan` and `--all`."""

import pytest

from tests.declared.shop import COUNT, DAILY
from tests.plans.steps import DAMAGED, DAYS, POSTS, REPORTING, RIGHT, counts, keep_rows, planned

pytestmark = pytest.mark.installed
DAILY_ROWS = "select * from daily order by shop_id"


async def paused(shop):
    return await shop.db.column("select source from scanner.pauses order by 1")


async def test_undo_takes_back_what_a_plan_wrote_and_nothing_else(shop):
    await shop.open(POSTS + DAYS, COUNT, DAILY)
    before, path = await shop.rows(DAILY_ROWS), await planned(shop)
    assert "no such writes" in (await shop("undo", "--plan", path)).stderr
    assert await paused(shop) == []
    await shop("apply", keep_rows(path, 1, 2, 4, 5, 6))
    await shop("sweep")  # which writes the plan's third row
    shop.declare(COUNT | {"where": "id > 0"}, DAILY)

    await shop("undo", "--plan", path, "--dry-run")
    assert (await counts(shop), await paused(shop)) == (RIGHT, [])
    await shop("undo", "--plan", keep_rows(path, 2))
    assert (await counts(shop), await paused(shop)) == ([1, 9, 3], ["posts"])
    await shop("undo", "--plan", path, "--page-size", 1)
    assert (await counts(shop), await shop.rows(DAILY_ROWS)) == ([9, 9, 3], before)


async def test_undo_all_covers_every_entry(shop):
    titles = {"name": "titles", "table": "posts", "columns": {"title": "'a'::text"}}
    await shop.open(POSTS + DAYS, REPORTING, DAILY, titles | {"action": "report"})
    before = await shop.rows(DAILY_ROWS)
    await shop("apply", await planned(shop, "--source", "posts"))
    await shop("sweep", code=1)
    await shop("undo", "--all", "--since", "2999-01-01")
    assert (await counts(shop), await paused(shop)) == (RIGHT, ["daily"])
    done = await shop("undo", "--all", "--since", "2h")
    assert "`scanner resume --source daily --source posts`" in done.stderr
    assert (await counts(shop), await shop.rows(DAILY_ROWS)) == (DAMAGED, before)
    assert await paused(shop) == ["daily", "posts"]


@pytest.mark.parametrize(
    "flags", ["--all", "--all --since 1h --source posts", "--plan p --since 1h", "--plan p --id 1"]
)
async def test_flags_that_do_not_go_together_are_refused(shop, flags):
    assert "or --plan FILE" in (await shop("undo", *flags.split(), code=2)).stderr
