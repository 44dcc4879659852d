"""Rules that do the same thing to the real system and to the model, and compare the two."""

import os
import sys
from datetime import timedelta

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.model.model import LONGEST_BACKOFF, Job, Model
from tests.model.world import PAGES, WRITES

# The keys cross from 9 to 10, where text sorts differently. Those left out can join later, before,
# among and after the others.
FOUNDERS = [7, 8, 10, 11, 12]
OWNERS = st.sampled_from([*FOUNDERS, 6, 9, 13])
SIZES = st.sampled_from([2, 1, 3, 9])
LOCKING = ("damage", "lock")
JUMPS = [timedelta(seconds=2), timedelta(minutes=20), timedelta(days=1), timedelta(days=40)]


class Scanning(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        world.reset()
        self.world, self.model = world, Model()
        self.open = {}  # the write that each connection has not committed yet

    @initialize(
        healthy=st.sets(st.sampled_from(FOUNDERS), max_size=3),
        busy=OWNERS,
        failing=st.sets(OWNERS, max_size=1),
        changes=st.sampled_from([2, 0, 1]),
    )
    def found_the_forum(self, healthy, busy, failing, changes):
        """Start with trouble under way, which short examples would seldom reach by themselves."""
        for owner in FOUNDERS:
            self._write("damage", owner)
        self.world.execute("update members set post_count = 0 where id = any ($1)", list(healthy))
        self.model.broken -= healthy
        self.begin_and_leave_open("lock", busy)
        self.fail_repairs_of(failing)
        for _ in range(changes):  # the second comes in the middle of a pass
            self._write("change_all", None)
            self._page("catalog", 2)

    @rule(owner=OWNERS)
    def damage(self, owner):
        self._write("damage", owner)

    @rule(owner=st.none() | OWNERS)
    def change_catalog(self, owner):
        self._write("change_all" if owner is None else "change_one", owner)

    @precondition(lambda self: len(self.open) < len(self.world.writers))
    @rule(write=st.sampled_from(list(WRITES)), owner=OWNERS)
    def begin_and_leave_open(self, write, owner):
        if write in LOCKING:
            if owner in self.model.busy or (write == "lock" and owner not in self.model.members):
                return
            self.model.busy.add(owner)
        writer = next(w for w in self.world.writers if w not in self.open)
        self.world.execute("begin", on=writer)
        self.world.execute(WRITES[write], owner, on=writer)
        self.open[writer] = write, owner

    @precondition(lambda self: self.open)
    @rule(which=st.sampled_from([0, -1]), ending=st.sampled_from(["commit", "rollback"]))
    def end_transaction(self, which, ending):
        writer = list(self.open)[which]
        write, owner = self.open.pop(writer)
        self.world.execute(ending, on=writer)
        if write in LOCKING:
            self.model.busy.remove(owner)
        if ending == "commit":
            self.model.committed(write, owner)

    @rule(owners=st.sets(OWNERS, max_size=3))
    def fail_repairs_of(self, owners):
        self.world.execute("delete from faults")
        self.world.run(self.world.forum.fault(owners))
        self.model.failing = owners

    @precondition(lambda self: self.model.jobs)
    @rule(spared=st.sets(OWNERS, max_size=2))
    def start_jobs(self, spared):
        self.world.execute("update jobs set started = true where member_id <> all ($1)", spared)
        for job in self.model.jobs.values():
            job.started |= job.owner not in spared

    @precondition(lambda self: any(job.started for job in self.model.jobs.values()))
    @rule(spared=st.sets(OWNERS, max_size=2))
    def finish_jobs(self, spared):
        spared = spared | self.model.busy
        jobs = [job for job in self.model.jobs.values() if job.started and job.owner not in spared]
        self.world.execute(
            "with done as (delete from jobs where id = any ($1))"
            " update members set post_count = 0 where id = any ($2)",
            [job.id for job in jobs],
            [job.owner for job in jobs if not job.outdated],
        )
        for job in jobs:
            self.model.finished(job)

    @rule(step=st.sampled_from(JUMPS), direction=st.sampled_from([1, 1, -1]))
    def jump_clock(self, step, direction):
        self.model.move_clock(step * direction)

    @rule(size=SIZES)
    def source_page(self, size):
        self._page("source", size)

    @rule(size=SIZES)
    def retry_page(self, size):
        self._page("retry", size)

    @rule(size=SIZES)
    def catalog_page(self, size):
        self._page("catalog", size)

    @rule(size=SIZES)
    def rollover_page(self, size):
        self._page("rollover", size)

    @rule(size=SIZES)
    def page_of_each_kind(self, size):
        """Hypothesis leaves rules out of each example, and one with no pages would show little."""
        for kind in PAGES:
            self._page(kind, size)
            self.nothing_is_lost()

    @rule(size=SIZES, at_write=st.integers(1, 4))
    def cancel_a_page_of_each_kind(self, size, at_write):
        for kind in PAGES:
            self._abort(kind, size, at_write, "cancel")
            self.nothing_is_lost()

    @rule(kind=st.sampled_from(list(PAGES)), size=SIZES, at_write=st.integers(1, 6))
    def terminate_page(self, kind, size, at_write):
        self._abort(kind, size, at_write, "terminate")

    @invariant()
    def nothing_is_lost(self):
        self.model.check_nothing_lost(**self.world.waiting())

    def teardown(self):
        # Hypothesis also calls this after a failure, which a second one would hide.
        if self.model.members and sys.exception() is None:
            self._converge()

    def _converge(self):
        """After one last round under the faults, a bounded amount of work leaves nothing owed."""
        self.page_of_each_kind(9)
        while self.open:
            self.end_transaction(0, "commit")
        self.fail_repairs_of(set())
        self.model.move_clock(self.model.latest - self.model.now + LONGEST_BACKOFF)
        for kind in ("retry", "catalog", "rollover"):
            assert any(self._page(kind, 25).status == "idle" for _ in range(15)), f"endless {kind}"
        for _ in range(2):  # the rest of this sweep, and one whole one
            self._page("source", 25)
        self.nothing_is_lost()
        self.model.move_clock(timedelta(days=1))
        self._page("rollover", 25)
        self.start_jobs(set())
        self.finish_jobs(set())
        self.model.check_converged()
        assert not any(self.world.waiting().values())
        assert self._page("source", 25).deliveries == []

    def _write(self, write, owner):
        if write not in LOCKING or owner not in self.model.busy:
            self.world.execute(WRITES[write], owner)
            self.model.committed(write, owner)

    def _page(self, kind, size):
        result = self.world.page(kind, size, self.model.now)
        self._compare(kind, size, result)
        return result

    def _abort(self, kind, size, at_write, how):
        before = self.world.contents()
        result, aborted = self.world.tripped_page(kind, size, self.model.now, at_write, how)
        if aborted:
            changed = set(before) ^ set(self.world.contents())
            assert not changed, f"aborted page wrote: {sorted(changed)}"
            assert (result.status, result.deliveries) == ("failed", [])
        else:
            self._compare(kind, size, result)

    def _compare(self, kind, size, result):
        assert result.error is None
        if kind == "source":
            self.model.source_page(size, result.examined, result.finished_sweep)
        for row in self.world.jobs():
            if row["id"] not in self.model.jobs:
                self.model.queued(Job(*row))
        if kind == "rollover":
            self.model.rollover_page(size, result.examined)


def explore(world, machine=Scanning, **options):
    chosen = settings(
        derandomize=True,
        database=None,
        deadline=None,
        stateful_step_count=30,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        **options,
    )
    run_state_machine_as_test(lambda: machine(world), settings=chosen)


def replay(world, machine, steps, or_search):
    """Take the steps, each a rule's name and its arguments, as Hypothesis would.

    With `MODEL_SEARCH=1`, let it try `or_search` examples of its own instead.
    """
    if os.environ.get("MODEL_SEARCH"):
        return explore(world, machine, max_examples=or_search, phases=[Phase.generate])
    running = machine(world)
    for name, *arguments in steps:
        getattr(running, name)(*arguments)
        for each in running.invariants:
            each.function(running)
    return running.teardown()
