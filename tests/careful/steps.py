"""A daemon's lanes, run by hand on a clock that the test moves."""

from datetime import UTC, datetime, timedelta

from scanner.lanes.inbox import InboxLane
from scanner.lanes.recheck import RecheckLane
from scanner.lanes.sample import SampleLane
from scanner.lanes.source import SourceLane
from scanner.store.pauses import set_paused
from tests.declared.shop import COUNT, LIKES

CAREFUL = COUNT | {"careful": True, "every": "1h"}
WATCHED = CAREFUL | {"watch": {"likes": "post_id"}}
WRONG_JOIN = {"columns": {"likes_count": "select count(*) from likes where id = -posts.id"}}


def liked(count, wrong="false"):
    """Posts with a like each. Those that are `wrong` say that they have 9."""
    return f"""{LIKES}
        insert into posts select id, case when {wrong} then 9 else 1 end
        from generate_series(1, {count}) id;
        insert into likes (post_id) select generate_series(1, {count});
        analyze;
    """


class Clocked:
    """Triggers and `resume` go by the real clock, so this one only runs ahead while it waits."""

    def __init__(self, shop, engines):
        self.shop, self.db, self._engines = shop, shop.db, engines
        self.now = datetime.now(UTC)

    async def open(self, schema, *entries, **keys):
        await self.db.execute(schema)
        await self.load(*entries, **keys)

    async def load(self, *entries, **keys):
        self.engine = await self._engines.open(self.db, self.shop.declare(*entries, **keys))

    async def page(self, lane, size=500):
        self.now = max(self.now, datetime.now(UTC))
        its = lane(self.engine.database, self.engine.binding, auto=True)
        result = await its.page(lambda _: size, self.now)
        assert result.status != "failed", result.error
        return result

    async def sweep(self, size=500, pages=10_000):
        """Start one now if none is under way, with no time passing."""
        await self.db.execute("update scanner.cursors set last_finished_at = null")
        for _ in range(pages):
            result = await self.page(SourceLane, size)
            if result.finished_sweep or result.status != "ok":
                return

    async def work(self, size=500):
        """All that is due, but no sweep."""
        lanes = [RecheckLane, SampleLane]
        if self.engine.binding.watched:
            lanes.append(InboxLane)
        while "ok" in [(await self.page(lane, size)).status for lane in lanes]:
            pass

    async def wait(self, seconds, step=1.0, size=500):
        await self.work(size)
        for _ in range(round(seconds / step)):
            self.now += timedelta(seconds=step)
            await self.work(size)

    async def catch_up(self):
        """Make all that is stored older, so that this clock is the real one again."""
        ahead = max(self.now - datetime.now(UTC), timedelta())
        times = {
            "rechecks": "created_at due_at touched_at seen_at looked_at",
            "fuses": "swept_at blown_at resumed_at allowed_sweep_ended_at",
            "cursors": "last_finished_at last_started_at sweep_started_at advanced_at",
            "journal": "at",
        }
        for table, columns in times.items():
            moved = ", ".join(f"{name} = {name} - $1::interval" for name in columns.split())
            await self.db.execute(f"update scanner.{table} set {moved}", ahead)
        self.now = datetime.now(UTC)

    async def resume(self, source="posts"):
        await self.catch_up()
        await set_paused(self.engine.database, [self.engine.binding.name], False, source)

    async def written(self):
        return await self.db.fetchval("select count(*) from scanner.journal")

    async def blown(self):
        return await self.db.fetchval("select reason from scanner.pauses") or ""

    async def status(self):
        await self.catch_up()
        return (await self.shop.status())["sources"][0]
