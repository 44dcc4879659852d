import pytest

from tests.declared.shop import Shop


@pytest.fixture
def shop(db, cli):
    return Shop(db, cli)
