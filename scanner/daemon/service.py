"""The daemon: the scheduler, the worker, HTTP and signals, started and stopped together."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from scanner.daemon.monitor import Monitor
from scanner.daemon.notices import Notices
from scanner.daemon.pausing import Pausing
from scanner.daemon.relays import Relays
from scanner.daemon.reloading import reload_profiles
from scanner.daemon.tenancy import Tenancy
from scanner.daemon.worker import Worker
from scanner.db.database import Database
from scanner.log import log
from scanner.observe.examples import Examples
from scanner.observe.http import serving
from scanner.observe.metrics import Metrics
from scanner.observe.state import State
from scanner.plan.binding import Binding
from scanner.profile.model import Profile
from scanner.runner.runner import Runner
from scanner.settings import Settings

_WATCH_INTERVAL = 2.0


class Service:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        bindings: Sequence[Binding],
        dropped_log_lines: Callable[[], int] = lambda: 0,
    ) -> None:
        self._settings, self._db = settings, db
        self._reloading = asyncio.Lock()
        self._state = State(dropped_log_lines=dropped_log_lines)
        self._metrics = Metrics(self._state)
        self._metrics.declare([binding.profile for binding in bindings])
        runner = Runner(settings, db, auto=settings.pace == "auto")
        self._monitor = Monitor(db, bindings, self._state, runner.holds)
        self._examples = Examples(
            db, self._state, lambda: self._monitor.bindings, show_values=settings.http_show_values
        )
        self._pausing = Pausing(db, self._monitor)
        self._relays = Relays(runner, self._monitor, self._metrics)
        self._notices = Notices(settings, db, self._monitor)
        self._worker = Worker(runner, self._monitor, [self._metrics.record, self._relays.notice])
        self._intervals = {
            "scan": settings.scan_interval,
            "rollover": settings.rollover_interval,
            "watch": settings.watch_interval,
        }
        self._monitor.on_ready = lambda: self._worker.wake(self._intervals)
        self._tasks: set[asyncio.Future[None]] = set()
        self._failure: BaseException | None = None
        self._stopping = False

    async def run(self) -> None:
        settings = self._settings
        registry = self._metrics.registry
        relays = self._relays.starting()  # a missing secret stops the daemon before it has begun
        address = settings.http_host, settings.http_port
        async with serving(self._state, registry, self._examples, *address) as port:
            self._spawn(self._examples.run)
            self._working = self._spawn(self._run_pages)
            self._listen_for_signals()
            log.info("started", pace=settings.pace, http_host=settings.http_host, http_port=port)
            scheduler = self._scheduler = self._schedule()
            for task_of in (self._watch, *self._tenancies(), *relays, *self._notices.tasks()):
                self._spawn(task_of)
            await asyncio.wait([self._working])
            scheduler.shutdown()
            if not (self._working.cancelled() or self._failure):
                self._working = self._spawn(self._stop_sending)  # which a second signal cancels
                await asyncio.wait([self._working])
            if self._state.unsaved_pause and not self._working.cancelled():
                await asyncio.wait([self._spawn(self._save_pause)], timeout=2)
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._failure:
            raise self._failure
        if self._state.unsaved_pause:
            log.error("the pause was never stored, and ends with this process")
        log.info("stopped")

    async def _run_pages(self) -> None:
        async with self._db.keeping_one():
            await self._worker.run()

    def _schedule(self) -> AsyncIOScheduler:
        """The jobs only wake other tasks, so shutting the scheduler down cuts no work short."""
        scheduler = AsyncIOScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )
        # Schedules with the same interval share a job, and so one question about work.
        jobs: dict[float, list[str]] = {}
        for schedule, chosen in self._intervals.items():
            jobs.setdefault(chosen or self._settings.default_interval, []).append(schedule)
        for interval, schedules in jobs.items():
            scheduler.add_job(self._tick, "interval", [schedules, interval], seconds=interval)
        scheduler.start()
        return scheduler

    async def _tick(self, schedules: Sequence[str], interval: float) -> None:
        self._state.beat(f"{schedules[0]} schedule", interval + self._monitor.patience)
        self._worker.wake(schedules)

    async def _watch(self) -> None:
        while True:
            self._state.beat("monitor", 3 * self._monitor.patience)
            self._follow_the_clock()
            await self._pausing.save()
            await self._monitor.check()
            await asyncio.sleep(_WATCH_INTERVAL if self._state.ready else 0.5)

    def _follow_the_clock(self) -> None:
        """The scheduler goes by the wall clock, and would wait out a step back of it."""
        now = datetime.now(UTC)
        for job in self._scheduler.get_jobs():
            if job.next_run_time - now > job.trigger.interval + timedelta(seconds=1):
                job.modify(next_run_time=now)

    async def _reload(self) -> None:
        async with self._reloading:
            before = [binding.profile for binding in self._monitor.profiles]
            if moment := await reload_profiles(self._db, self._monitor, self._settings):
                self._worker.reloaded(moment)
                self._metrics.declare([b.profile for b in self._monitor.profiles])
                for task_of in (*self._tenancies(before), *self._relays.starting()):
                    self._spawn(task_of)

    def _tenancies(self, before: Sequence[Profile] = ()) -> list[Callable[[], Awaitable[None]]]:
        roots = [binding for binding in self._monitor.profiles if binding.is_root]
        only = self._settings.schemas
        return [Tenancy(self._db, self._monitor, root, only, before).run for root in roots]

    async def _stop_sending(self) -> None:
        await asyncio.gather(self._relays.stop(), self._notices.stop())

    async def _save_pause(self) -> None:
        await self._pausing.save()

    def _listen_for_signals(self) -> None:
        handlers: dict[signal.Signals, Callable[[], object]] = {
            signal.SIGUSR1: lambda: self._spawn(self._pausing.pause),
            signal.SIGUSR2: lambda: self._spawn(self._pausing.resume),
            signal.SIGHUP: lambda: self._spawn(self._reload),
            signal.SIGTERM: self._stop,
            signal.SIGINT: self._stop,
        }
        for number, handler in handlers.items():
            asyncio.get_running_loop().add_signal_handler(number, handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, handlers)

    def _stop(self) -> None:
        if self._stopping:
            log.warning("stopping at once; the page in flight is rolled back")
            self._working.cancel()
        else:
            log.info("stopping after the page in flight")
            self._stopping = True
            self._worker.stop()

    def _spawn(self, work: Callable[[], Awaitable[None]]) -> asyncio.Future[None]:
        """Any task that raises stops the daemon, which must never limp on without one."""

        def finished(task: asyncio.Future[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and task.exception():
                self._failure = self._failure or task.exception()
                self._worker.stop()

        task = asyncio.ensure_future(work())
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task
