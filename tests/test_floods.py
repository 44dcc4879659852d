"""`make worst`, at a thousandth of its size."""

from benchmarks.floods import floods


async def test_each_flood_is_cleared_with_one_repair_for_each_owner(own_server):
    rows = [row.strip("| ").split(" | ") async for row in floods(own_server, 1000)]
    assert [(flood, repairs) for flood, _, repairs, _, _ in rows] == [
        ("Every one of 1,000 owners broken", "1,000"),
        ("100 retries due", "100"),
        ("1,000 change log rows for 100 owners", "100"),
    ]
