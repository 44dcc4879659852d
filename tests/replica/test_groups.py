"""Groups whose sweeps read a standby."""

from tests.groups.steps import ORDER, PLACES, gap, playlists


async def test_every_group_that_the_standby_finds_is_written_on_the_primary(pair):
    await pair.open(playlists(40, 30) + gap("list_id % 8 = 0"), PLACES | {"careful": True})
    order = await pair.rows(ORDER)
    assert "140 rows written" in (await pair("sweep")).stdout
    assert await pair.rows(ORDER) == order
