import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.model.world import World
from tests.support.database import Databases
from tests.support.engine import Engines
from tests.support.forum import Forum
from tests.support.templates import control_schema, template

pytest.register_assert_rewrite(
    "tests.model.machine", "tests.model.declared", "tests.model.watched", "tests.model.late"
)


@pytest.fixture
def blocking_forum(server, tmp_path):
    """The usual fixtures, on an event loop that runs only while a rule waits for it."""
    # With a factory, the runner leaves the thread's current loop alone.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        run, stack = runner.get_loop().run_until_complete, AsyncExitStack()
        try:
            databases = run(stack.enter_async_context(Databases(server)))
            engines = run(stack.enter_async_context(Engines()))
            db = run(databases.create(run(template(server, control_schema))))
            yield run, run(Forum(db, tmp_path, engines).create())
        finally:
            run(stack.aclose())


@pytest.fixture
def world(blocking_forum):
    return World(*blocking_forum)
