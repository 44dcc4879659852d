import pytest

from tests.declared.shop import Shop
from tests.support.database import Databases


@pytest.fixture
def shop(db, cli):
    return Shop(db, cli)


@pytest.fixture
async def lone_shop(own_server, cli):
    """On a server that nothing else writes to, with an archiver that fails until it is let go."""
    own_server.stop()
    own_server.settings |= {
        "autovacuum": "off",
        "archive_mode": "on",
        "archive_command": f"test -e {own_server.folder}/let-go",
    }
    own_server.start()
    async with Databases(own_server) as databases:
        yield Shop(await databases.create(), cli)
