import pytest

from tests.careful.steps import Clocked
from tests.declared.shop import Shop


@pytest.fixture
def shop(db, cli):
    return Shop(db, cli)


@pytest.fixture
def clocked(shop, engines):
    return Clocked(shop, engines)
