"""State that no loaded profile claims."""

from tests.declared.shop import COUNT, LIKES
from tests.leaving.steps import fill


async def test_a_renamed_profiles_outbox_shows_in_status_doctor_and_metrics(shop, db):
    await shop.open(LIKES, COUNT)
    shop.declare(COUNT, name="store")
    await shop("install")
    assert "note: " in (await shop("doctor")).stdout
    await fill(db)
    (state,) = (await shop("status", "--json")).json["unclaimed"]
    assert (state["profile"], state["outbox"], state["waiting"]) == ("shop", 1, 5)
    for done in (await shop("status"), await shop("doctor", code=1)):
        assert "shop is in no loaded profile" in done.stdout and "Another daemon" in done.stdout
    daemon = await shop.cli.daemon()
    await daemon.until_metric("scanner_unclaimed_waiting", 5, profile="shop")
    assert await daemon.metric("scanner_unclaimed_waiting", profile="store") == 0


async def test_a_source_that_has_left_its_profile_shows(shop, db):
    await shop.open(LIKES, COUNT, COUNT | {"name": "more"})
    await fill(db, source="more")
    shop.declare(COUNT)
    (state,) = (await shop("status", "--json")).json["unclaimed"]
    assert (state["source"], state["paused"], state["waiting"]) == ("more", True, 1)
    assert "scanner forget shop --source more" in (await shop("doctor", code=1)).stdout


async def test_catalog_changes_under_an_old_name_show_and_are_carried(shop, db):
    await shop.open(LIKES, COUNT)
    shop.declare(COUNT, name="store", renamed_from="shop")
    assert "`scanner install` carries it over" in (await shop("doctor")).stdout
    await shop("install")
    await db.execute("select scanner.catalog_changed('shop', '1')")
    assert "It was renamed to store" in (await shop("doctor", code=1)).stdout
    await shop("install")
    assert await db.column("select profile from scanner.catalog_inbox") == ["store"]
    await db.execute("select scanner.catalog_changed(E'\\x1b[2J')")
    assert "\\x1b[2J is in no" in (await shop("status")).stdout
