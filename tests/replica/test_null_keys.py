"""Rows with a NULL in the key are counted on the standby too."""

from tests.declared.test_null_keys import LEVELS, SAID, STOCK


async def test_a_sweep_of_the_standby_counts_them_and_mends_the_rest(pair, db, cli):
    await db.execute(f"{STOCK} update stock set level = 0 where sku = 'a'")
    pair.declare(LEVELS)
    await cli("install")
    assert SAID in (await cli("sweep")).stdout
    assert await db.column("select level from stock order by id") == [1, 2, 7, 8]
