"""The live application: users who write, and the reference worker."""

import asyncio
import itertools
import random
import time

import asyncpg

from scanner.demo.application import Application

# The scanner's transactions end after 4 s here, and the server ends an idle one after 2 s more.
_LOCK_TIMEOUT = "15s"
_OUTAGE = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.CannotConnectNowError,
    asyncpg.CrashShutdownError,
    asyncpg.AdminShutdownError,
)
_CHANGE = "update exercise set load_factor = $1::int / 4.0 where "
_TOPICS = 12
_BALLOTS = 3  # for each poll
_PHOTOS, _HOT_PHOTOS = 40, 6


class Writers:
    """A third of the users only suffer damage, so that no save of their own repairs it."""

    def __init__(self, cluster, users, seed, cli):
        self._cluster, self._seed, self._cli = cluster, seed, cli
        self._rolling, self._damaged = users[0::3], users[1::3] + users[2::3]
        self._active = users[0::3] + users[1::3]
        self.global_changes = True
        self.writing = self.working = True
        self.committed, self.interrupted, self.slowest = 0, 0, 0.0
        self.failures = []
        self._ballots = itertools.count()

    async def write(self):
        pauses = {self._save: 0.1, self._damage: 0.1, self._catalog: 0.2, self._fall_due: 0.1}
        pauses |= {self._reply: 0.02, self._miscount: 0.05, self._vote: 0.2, self._misvote: 0.1}
        pauses |= {self._like_or_reload: 0.02, self._plant: 0.4}
        await asyncio.gather(
            *(self._repeat(step, pause, lambda: self.writing) for step, pause in pauses.items())
        )
        async with self._cluster.connect() as connection:
            await self._end_reload(connection)

    async def work(self):
        await asyncio.gather(
            self._repeat(self._work, 0, lambda: self.working),
            self._repeat(self._operate, 0.2, lambda: self.working),
        )

    async def _repeat(self, step, pause, wanted):
        cluster, dice = self._cluster, random.Random(f"{self._seed} {step.__name__}")
        while wanted():
            await cluster.up.wait()
            outages = cluster.outages
            try:
                async with cluster.connect(lock_timeout=_LOCK_TIMEOUT) as connection:
                    while wanted():
                        began = time.monotonic()
                        idle = await step(Application(connection), dice) is False
                        self.slowest = max(self.slowest, time.monotonic() - began)
                        self.committed += not idle
                        await asyncio.sleep(0.05 if idle else dice.uniform(0, 2 * pause))
            except (*_OUTAGE, asyncpg.PostgresError) as error:
                if isinstance(error, _OUTAGE) and (
                    cluster.outages != outages or not cluster.up.is_set()
                ):
                    self.interrupted += 1
                else:
                    self.failures.append(f"{step.__name__} failed: {error!r}")

    async def _work(self, app, _):
        return await app.work_once()

    async def _save(self, app, dice):
        # It lingers with the user's lock, so that the scanner meets busy owners.
        await app.connection.execute(
            "select save_session($1, current_date - $2::int, seeded_id('exercise', $3), $4, 50),"
            " pg_sleep(0.05)",
            *(dice.choice(self._active), dice.randrange(40)),
            *(str(dice.randrange(12)), dice.randint(1, 12)),
        )

    async def _damage(self, app, dice):
        kind = dice.choice(await app.kinds_of_damage())
        await app.ask("inflict", kind=kind, who=dice.choice(self._damaged))

    async def _catalog(self, app, dice):
        factor, who = dice.randint(1, 12), dice.choice(self._active)
        if dice.random() < 0.1 and self.global_changes:
            await app.connection.execute(_CHANGE + "id = seeded_id('exercise', '0')", factor)
        else:
            await app.connection.execute(_CHANGE + "user_id = $2", factor, who)

    async def _fall_due(self, app, dice):
        await app.connection.execute("select ledger.fall_due($1)", dice.choice(self._rolling))

    async def _reply(self, app, dice):
        # It lingers with its increments uncommitted, so that the scanner meets busy rows.
        await app.connection.execute(
            "select board.reply($1, $2, $3), pg_sleep(0.03)",
            *(dice.randrange(_TOPICS), dice.randrange(3), dice.randint(1, 50)),
        )

    async def _miscount(self, app, dice):
        kind = dice.choice(["count", "count", "words", "missing", "extra"])
        await app.connection.execute(
            "select board.damage($1, $2, $3)", kind, dice.randrange(_TOPICS), dice.randrange(3)
        )

    async def _like_or_reload(self, app, dice):
        connection, choice = app.connection, dice.random()
        await self._end_reload(connection)  # one that an outage has cut short
        if choice < 0.1:
            await connection.execute(
                "select board.empty_likes(), pg_sleep(0.05), board.fill_likes();"
                "insert into ledger.reloads values ('in one transaction')"
            )
        elif choice < 0.16 and await connection.fetchval("table ledger.may_reload"):
            await connection.execute("select board.empty_likes()")
            # The longest nearly always blows the fuse, and ends as soon as it has.
            ends = time.monotonic() + dice.choice([0.3, 2.5, 10])
            while time.monotonic() < ends and not await connection.fetch("table ledger.blown"):
                await asyncio.sleep(0.1)
            await self._end_reload(connection)
        else:
            # If an outage comes between the two, the counters never get these steps.
            photos = [*dice.sample(range(_HOT_PHOTOS), 3), dice.randrange(_HOT_PHOTOS, _PHOTOS)]
            owed = await connection.fetch("select ledger.toggle(unnest($1::integer[]))", photos)
            await asyncio.sleep(dice.uniform(0.05, 0.4))
            for (step,) in owed:
                await connection.execute("select ledger.pay($1)", step)

    async def _end_reload(self, connection):
        await connection.execute(
            "insert into ledger.reloads select 'in two steps' from board.spare_likes limit 1;"
            "select board.fill_likes()"
        )

    async def _plant(self, app, dice):
        # In too few photos to blow the fuse, and two of them are seldom still.
        photo = dice.randrange(_HOT_PHOTOS - 2, _HOT_PHOTOS + 4)
        await app.connection.execute("select ledger.plant($1)", photo)

    async def _operate(self, app, _):
        """A person resumes a blown fuse once the reload has ended."""
        ready = "select exists (table ledger.blown) and not exists (table board.spare_likes)"
        if not await app.connection.fetchval(ready):
            await asyncio.sleep(0.2)
            return False
        url = self._cluster.primary.url()
        done = await self._cli("resume", "--source", "photos", database_url=url, code=None)
        if not done.code:
            await app.connection.execute("insert into ledger.resumes default values")
        return not done.code

    async def _vote(self, app, dice):
        await self._cast(app, dice, "sound")

    async def _misvote(self, app, dice):
        await self._cast(app, dice, dice.choice(["uncounted", "counted twice", "withdrawn"]))

    async def _cast(self, app, dice, kind):
        # A poll is soon left alone for good, or its next ballot would make up for a lost change.
        poll = next(self._ballots) // _BALLOTS
        await app.connection.execute(
            "insert into board.polls values ($1) on conflict do nothing", poll
        )
        # It lingers, so that it commits after later changes, or while its poll is being checked.
        await app.connection.execute(
            "with noted as (insert into ledger.ballots values ($1))"
            " select board.vote($1, $2), pg_sleep($3)",
            *(kind, poll, dice.choice([0, 0.03, 0.3])),
        )
