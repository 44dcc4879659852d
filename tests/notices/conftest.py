import pytest

from tests.declared.shop import Shop
from tests.notices.receivers import Hook, Mailbox
from tests.tenants.estate import Estate


@pytest.fixture
def shop(db, cli):
    return Shop(db, cli.use(notify_every="100ms"))


@pytest.fixture
def estate(db, cli):
    return Estate(db, cli.use(notify_every="100ms"))


@pytest.fixture
async def hook():
    hook = await Hook().start()
    yield hook
    await hook.close()


@pytest.fixture
async def mailbox():
    """It has not been started."""
    mailbox = Mailbox()
    yield mailbox
    await mailbox.close()
