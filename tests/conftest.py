"""One real server per test process, and a fresh database per test."""

import gc
import os

import pytest

from tests.support import templates
from tests.support.database import Databases
from tests.support.engine import Engines
from tests.support.forum import Forum
from tests.support.ordering import longest_first
from tests.support.process import Cli
from tests.support.servers import CopiedServer, Server


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items[:] = longest_first(items)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would search every test and library again


@pytest.fixture(autouse=True, scope="session")
def _clean_environment():
    """The developer's own settings must never point a test at their database."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            ours = name.upper().startswith(("SCANNER_", "PG", "DATABASE_URL"))
            if ours and name != "SCANNER_PG_BIN":
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def server():
    # Autovacuum would change plans, and take transaction ids, in the middle of a test.
    with Server({"autovacuum": "off"}) as server:
        yield server


@pytest.fixture
def own_server():
    """A server that the test may stop, crash or reconfigure."""
    with CopiedServer() as server:
        yield server


@pytest.fixture
async def databases(server):
    async with Databases(server) as databases:
        yield databases


@pytest.fixture
async def db(databases, request):
    """It is empty, unless the test's fixtures or its mark say that it installs the scanner."""
    fixtures, fill = set(request.fixturenames), templates.nothing
    if "stats" in fixtures:
        fill = templates.reference_application
    elif {"forum", "scanner"} <= fixtures or request.node.get_closest_marker("installed"):
        fill = templates.control_schema
    return await databases.create(await templates.template(databases.server, fill))


@pytest.fixture
async def cli(tmp_path):
    async with Cli(tmp_path) as cli:
        yield cli


@pytest.fixture
async def engines(databases):
    async with Engines() as engines:
        yield engines


@pytest.fixture
async def forum(db, tmp_path, engines):
    return await Forum(db, tmp_path, engines).create()


@pytest.fixture
async def scanner(forum, cli):
    """The command line, set up for the forum, which is installed."""
    await forum.engine()
    return cli.use(database_url=forum.db.url, profile=forum.folder / "forum.toml", pace="fixed")
