import uuid

import pytest

from tests.declared.shop import Shop


@pytest.fixture
def shop(db, cli):
    return Shop(db, cli)


@pytest.fixture
def new_role(db):
    """Makes plain roles. They belong to the whole server, so each name is unique."""

    async def create(name):
        name = f"{name}_{uuid.uuid4().hex}"
        await db.execute(f"create role {name} login password '{db.server.password}'")
        return name

    return create
