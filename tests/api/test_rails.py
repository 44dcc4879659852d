"""The Rails how-to, followed as it is written, with a real Redis and a real Sidekiq."""

import os

from tests.api.how_to import Reader
from tests.support.waiting import require_gems


async def test_the_rails_how_to(db, tmp_path):
    require_gems("railties", "activerecord", "activejob", "pg", "sidekiq")

    async def still_wrong():
        assert await db.column("select posts_count from members") == [2]

    # Rails would prefer DATABASE_URL to the how-to's database.
    foreign = ("RAILS_", "RACK_", "REDIS_", "BUNDLE_", "DATABASE_URL")
    async with Reader(db, tmp_path) as reader:
        env = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        env["REDIS_URL"] = await reader.start_redis()
        failing = "ruby bin/rails test\n"
        codes = await reader.follow(
            "rails.md", env, failing=failing, worker="sidekiq", before_worker=still_wrong
        )
    assert codes == [0, 1, 0, 0, 0]
    assert await db.column("select posts_count from members") == [1]
