import pytest

from tests.guest.host import application_database, install, start_daemon


@pytest.fixture
async def plain(databases):
    """The application, which has never met the scanner."""
    return await application_database(databases)


@pytest.fixture
async def watched(databases, cli):
    """The same application, with the scanner installed."""
    db = await application_database(databases)
    await install(cli, db)
    return db


@pytest.fixture
async def daemon(watched, cli):
    return await start_daemon(cli, watched)
