"""The Django how-to, followed as it is written, with a real Redis and a real Celery worker."""

import os

from tests.api.how_to import Reader


async def test_the_django_how_to(db, tmp_path):
    async def still_wrong():
        assert await db.column("select post_count from forum_member") == [1]

    async with Reader(db, tmp_path) as reader:
        env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "CELERY_"))} | {
            "BROKER_URL": await reader.start_redis(),
            # The reader has none of our other plugins, which take seconds to load.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "pytest_django.plugin",
        }
        failing = "python -m pytest -vv\n"
        codes = await reader.follow(
            "django.md", env, failing=failing, worker="celery", before_worker=still_wrong
        )
    assert codes == [0, 1, 0, 0, 0]
    assert await db.column("select post_count from forum_member") == [0]
