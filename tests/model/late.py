"""An application that is late, toggles rows and reloads a table, beside a careful scanner.

It is always right in the end, so the only writes that are not wrong take planted damage away.
"""

import json
import random
from datetime import UTC, datetime, timedelta

from scanner.lanes.inbox import InboxLane
from scanner.lanes.source import SourceLane
from scanner.observe.reading import read_status
from scanner.runner.holds import Holds
from scanner.settings import Settings
from scanner.store.pauses import set_paused
from tests.careful.steps import Clocked, liked

POSTS = range(1, 61)  # each keeps one like, so the fuse takes 15 findings
HOT = POSTS[::12]
DAMAGE, MOST_DAMAGED = 100, 6
LATENESS = [0.25, 0.75, 1.25, 1.75]  # seconds, all under the shortest wait
_LIKE = "insert into likes select -post, post from unnest($1::integer[]) post"
_UNLIKE = "delete from likes where -id = any ($1::integer[])"
_COUNT = """
update posts set likes_count = likes_count + step
from unnest($1::integer[], $2::integer[]) late (post, step) where id = post
"""
_EMPTY = "insert into spare table likes; {} likes;"
_FILL = "insert into likes table spare; delete from spare;"


class Late(Clocked):
    """The clock is a day ahead and moves only in `pass_time`, so a slow machine is never late."""

    async def begin(self, entry):
        await self.open(liked(len(POSTS)) + "create table spare (like likes)", entry)
        self.now = self._began = datetime.now(UTC) + timedelta(days=1)
        self.liked, self.damaged, self.owed = set(), set(), []
        self.emptied = self.quiet = self.vouched = self.sweeping = False
        self.journal_id = self.mended = self.resumes = self.called_right = 0
        await self.scan(len(POSTS))

    async def take(self, steps):
        for name, *arguments in steps:
            await getattr(self, name)(*arguments)

    # The application

    async def toggle(self, posts, late):
        posts = set(posts)
        await self._write(_LIKE, posts - self.liked)
        await self._write(_UNLIKE, posts & self.liked)
        steps = [-1 if post in self.liked else 1 for post in posts]
        self.owed.append((self.now + timedelta(seconds=late), list(posts), steps))
        self.liked ^= posts

    async def reload_at_once(self, how):
        await self._write(_EMPTY.format(how) + _FILL)

    async def empty(self, how):
        self.emptied = True
        await self._write(_EMPTY.format(how))

    async def fill(self):
        self.emptied = False
        await self._write(_FILL)

    async def damage(self, post):
        if post not in self.damaged and len(self.damaged) < MOST_DAMAGED:
            self.damaged.add(post)
            await self._write(_COUNT, [post], [DAMAGE])

    async def _write(self, statement, *arguments):
        self.quiet = self.vouched = False
        await self.db.execute(statement, *arguments)
        if self.engine.binding.watched:
            await self.db.execute(
                "update scanner.inbox set at = $1 where at < $2", self.now, self._began
            )

    # The scanner and its operator

    async def scan(self, size):
        """One page of a sweep."""
        if not self.sweeping:
            self.quiet = True
        lane = SourceLane(self.engine.database, self.engine.binding, auto=True, eager=True)
        result = await lane.page(lambda _: size, self.now)
        assert result.status != "failed", result.error
        if result.status == "ok":
            self.sweeping = not result.finished_sweep
            self.vouched = self.quiet and result.finished_sweep
        await self._judge_writes()

    async def look(self, size=500):
        await self.work(size)
        await self._judge_writes()

    async def take_changes_in(self, size):
        """One page, which looks at so many owners and leaves the others for later."""
        await self.page(InboxLane, size)

    async def pass_time(self, seconds, size=500):
        end = self.now + timedelta(seconds=seconds)
        for due, posts, steps in sorted(self.owed):
            if due <= end:
                await self._write(_COUNT, posts, steps)
        self.now, self.owed = end, [update for update in self.owed if update[0] > end]
        await self.look(size)

    async def resume_if_blown(self):
        if await self.blown():
            self.resumes += 1
            await set_paused(self.engine.database, [self.engine.binding.name], False, "posts")
            await self.db.execute("update scanner.fuses set resumed_at = $1", self.now)

    async def rest(self):
        """Until the application owes nothing and no finding is left."""
        for _ in range(12):
            await self.resume_if_blown()
            while self.sweeping and not await self.blown():
                await self.scan(len(POSTS))
            due = await self.db.fetchval("select max(due_at) from scanner.rechecks")
            if not (due or self.owed):
                return await self._right_only_when_it_is()
            await self.pass_time(max(2, ((due or self.now) - self.now).total_seconds()))
        raise AssertionError(f"starved: {await self.db.fetch('table scanner.rechecks')}")

    async def finish(self):
        await self.rest()
        for _ in range(2):
            await self.scan(len(POSTS))
            await self.rest()
        assert not (self.damaged or await self._wrong()), f"never repaired: {self.damaged}"
        assert await self._standing() == "right", "never called right"

    # The verdict

    async def _judge_writes(self):
        query = "select id, owner_id, before, after from scanner.journal where id > $1 order by id"
        for id, owner, *values in await self.db.fetch(query, self.journal_id):
            post, (before, after) = int(owner), (int(*json.loads(v).values()) for v in values)
            mends = post in self.damaged and before - after == DAMAGE
            assert mends, f"wrote beside the application: {before} to {after} in {post}"
            self.damaged.remove(post)
            self.journal_id, self.mended = id, self.mended + 1
        await self._right_only_when_it_is()

    async def _right_only_when_it_is(self):
        if self.vouched and await self._standing() == "right":
            self.called_right += 1
            assert not (wrong := await self._wrong()), f"called right: {wrong}"

    async def _wrong(self):
        return await self.db.column(
            "select id from posts p"
            " where likes_count <> (select count(*) from likes where post_id = p.id)"
        )

    async def _standing(self):
        # A sweep's age is read by the database's clock.
        await self.db.execute(
            "update scanner.cursors set last_started_at = now(), last_finished_at = now()"
            " where vouches"
        )
        database, binding = self.engine.database, self.engine.binding
        holds = Holds.of(Settings.model_construct(), database)
        snapshot = await read_status(database, [binding], holds, narrowed=True)
        return snapshot.profiles[0].sources[0].standing


def story(seed, chapters, *, watched, drift):
    """Each chapter is a busy spell, a reload in the middle of whatever is going on, and a rest.

    Without the rest, two reloads could each meet one of a finding's looks, and pass for one.
    """
    dice = random.Random(seed)

    def scanning():
        for _ in range(dice.choice([0, 1, 1, 2])):
            yield "scan", dice.choice([5, 12, 24, 48, 55, 60])
        yield "pass_time", dice.choice([0.25, 0.5, 1, 2]), dice.choice([7, 500])

    for _ in range(chapters):
        for turn in range(dice.randint(4, 9)):
            if drift and (not turn or dice.random() < 0.4):
                yield "damage", dice.choice([*HOT, *dice.sample(POSTS, 5)])
            posts = dice.sample(POSTS, 30) if dice.random() < 0.15 else dice.sample(HOT, 3)
            yield "toggle", posts, dice.choice(LATENESS)
            if dice.random() < 0.1:
                yield "reload_at_once", dice.choice(["truncate", "delete from"])
            yield from scanning()
        how = dice.choice(["truncate", "delete from"])
        yield "empty", how
        if watched and how == "truncate":  # it names no owner, and makes a sweep due instead
            yield from [("look",), ("scan", 60), ("scan", 60)]
        for _ in range(dice.randint(1, 6)):
            yield from scanning()
        yield from [("fill",), ("rest",), ("scan", 60)]
