import pytest

from tests.declared.shop import Shop
from tests.tenants.estate import Estate


@pytest.fixture
def shop(db, cli):
    return Shop(db, cli)


@pytest.fixture
def estate(db, cli):
    return Estate(db, cli)
