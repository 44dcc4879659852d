import pytest

pytest.register_assert_rewrite("tests.discover.steps")


@pytest.fixture
def scanner(db, cli):
    """The command line, with a database and no profile."""
    return cli.use(database_url=db.url)
