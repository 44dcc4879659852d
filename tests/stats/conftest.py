import pytest

from tests.support.stats import Stats


@pytest.fixture
async def stats(db, engines):
    return await Stats.create(db, engines)
