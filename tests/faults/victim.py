"""One daemon behind its own proxy, and each fault that can be aimed at one of its pages."""

import asyncio
import signal
import time

from tests.faults.proxy import Stage
from tests.support.waiting import until

# How often the soak chooses each fault. Those with slow recoveries are rare.
WEIGHTS = {
    "terminated backend": 38,
    "lost COMMIT reply": 30,
    "short SIGSTOP": 19,
    "SIGKILL": 6,
    "long SIGSTOP": 2.5,
    "silent connection": 2.5,
    "server crash": 1.3,
    "promotion": 0.7,
}
_AIM_FOR = 0.6  # seconds, after which any page will do


class Victim:
    def __init__(self, cluster, cli, proxy, stack):
        self._cluster, self._cli, self._proxy, self._stack = cluster, cli, proxy, stack
        self._admin_since = None
        self.daemons = []

    @property
    def daemon(self):
        return self.daemons[-1]

    async def start(self, wait_for="/readyz"):
        url = self._proxy.url()
        self.daemons.append(await self._cli.daemon(database_url=url, wait_for=wait_for))

    async def suffer(self, fault, dice):
        """Gives the stage of the page that was struck, and whether it wrote declared values."""
        self._dice = dice
        await {
            "terminated backend": self._terminate,
            "lost COMMIT reply": self._lose_commit_reply,
            "short SIGSTOP": lambda: self._freeze(until_ended=False),
            "long SIGSTOP": lambda: self._freeze(until_ended=True),
            "SIGKILL": self._kill,
            "silent connection": self._silence,
            "server crash": self._crash,
            "promotion": self._promote,
        }[fault]()
        return self._struck_at

    async def _in_page(self, strike, *, at_commit=False):
        """Await `strike` while a page's next request is held back, and give the link."""
        aim = self._dice.choice([Stage.PAGE, Stage.LOCKED, Stage.DELIVERED, Stage.DELIVERED])
        if declared := self._dice.random() < 1 / 3:
            aim = max(aim, Stage.LOCKED)
        to_pass = 0 if at_commit else self._dice.randrange(3)
        give_up = time.monotonic() + _AIM_FOR * (2 if declared else 1)
        struck = asyncio.get_running_loop().create_future()

        async def trap(link):
            nonlocal to_pass
            on_target = link.stage >= aim and link.declared == declared
            will_do = on_target or (link.stage and time.monotonic() >= give_up)
            if not will_do or (at_commit and not link.committing):
                return
            if to_pass and not link.committing:
                to_pass -= 1
                return
            self._proxy.trap, self._struck_at = None, (link.stage, link.declared)
            try:
                await strike(link)
                struck.set_result(link)
            except Exception as error:
                struck.set_exception(error)

        self._proxy.trap = trap
        await asyncio.wait([struck], timeout=90)
        assert struck.done(), f"the daemon runs no pages:\n{self.daemon.log.read_text()[-3000:]}"
        return struck.result()

    async def _terminate(self):
        async def strike(link):
            await self._admin.execute("select pg_terminate_backend($1)", link.backend)

        # A crash at this moment would take the fault's place.
        while True:
            await self._cluster.up.wait()
            outages = self._cluster.outages
            try:
                await self._connect_admin()
                await self._in_page(strike)
                return
            except Exception:
                if outages == self._cluster.outages:
                    raise

    async def _connect_admin(self):
        if self._admin_since != self._cluster.outages:
            self._admin_since = self._cluster.outages
            self._admin = await self._stack.enter_async_context(self._cluster.connect())

    async def _lose_commit_reply(self):
        async def strike(link):
            link.lose_reply = True

        link = await self._in_page(strike, at_commit=True)
        await link.client_gone.wait()

    async def _freeze(self, until_ended):
        async def strike(_):
            self.daemon.signal(signal.SIGSTOP)

        link = await self._in_page(strike)
        if until_ended:
            await until(lambda: link.stage is Stage.OUTSIDE)
        else:
            await asyncio.sleep(self._dice.uniform(0.01, 0.2))
        self.daemon.signal(signal.SIGCONT)

    async def _kill(self):
        async def strike(_):
            self.daemon.signal(signal.SIGKILL)

        await self._in_page(strike)
        await self.daemon.process.wait()
        await self.start(wait_for=None)

    async def _silence(self):
        async def strike(link):
            # Half the time the request still arrives, and only the answer is lost.
            if self._dice.random() < 0.5:
                link.server.write(link.request)
            link.silent = True

        link = await self._in_page(strike)
        # Each end has to give up by itself.
        await until(lambda: link.stage is Stage.OUTSIDE and link.client_gone.is_set())
        link.server.close()

    async def _crash(self):
        async with self._cluster.turn:
            await self._in_page(lambda _: self._cluster.crash())
            await self._cluster.restart()

    async def _promote(self):
        async with self._cluster.turn:
            standby = await self._cluster.add_standby()
            await self._in_page(lambda _: self._cluster.crash())
            await self._cluster.promote(standby)
