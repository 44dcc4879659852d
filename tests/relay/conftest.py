import pytest

from tests.relay.endpoint import SECRET, Endpoint
from tests.relay.outbox import Outbox


@pytest.fixture
async def endpoint():
    async with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def outbox(forum, scanner, endpoint, monkeypatch):
    """The forum's repair is the endpoint."""
    monkeypatch.setenv("REPAIR_SECRET", SECRET)
    repair = {"queue": "webhook", "url": endpoint.url, "secret_env": "REPAIR_SECRET"}
    outbox = Outbox(forum, scanner, repair)
    outbox.configure()
    return outbox
