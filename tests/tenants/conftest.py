import pytest

from tests.tenants.estate import Estate


@pytest.fixture
def estate(db, cli):
    return Estate(db, cli)
