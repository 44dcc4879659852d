"""A declared counter under open writers: its world, and rules that hold it against plain Python."""

import asyncio
import json
import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from scanner.observe.reading import read_status
from scanner.runner.holds import Holds
from scanner.settings import Settings
from tests.engine.steps import WAITING
from tests.model.machine import JUMPS, SIZES
from tests.model.model import LONGEST_BACKOFF, START
from tests.model.world import PAGES, World
from tests.support.lanes import recheck_page
from tests.support.waiting import until

IDS = [7, 8, 9, 10, 11]
MEMBERS = st.sampled_from(IDS)
KINDS = st.sampled_from(["source", "recheck"])
# A page can be held at two points, each after its statement has taken a snapshot: in the check,
# before any lock, and in the write, before any row has changed.
CHECKING, WRITING = 1, 2
GATES = f"""
create function gate(which integer) returns integer language sql stable set lock_timeout = 0
as 'select pg_advisory_xact_lock_shared(which); select 0';
create function interfere() returns trigger language plpgsql as $$
begin
    if tg_level = 'STATEMENT' then
        perform gate({WRITING});
    elsif new.id in (select member_id from faults) then
        raise exception 'no repair today';
    end if;
    return new;
end $$;
create trigger at_gate before update on members
when (current_setting('scanner.repairing', true) = 'on') execute function interfere();
create trigger refuse before update on members for each row
when (current_setting('scanner.repairing', true) = 'on') execute function interfere();
"""
COUNT = f"count(*) + gate({CHECKING})"
FORMS = {
    "columns": {
        "columns": {"post_count": f"select {COUNT} from posts where member_id = members.id"}
    },
    "query": {
        "query": f"select member_id as id, {COUNT} as post_count from posts group by member_id",
        "otherwise": {"post_count": "0"},
    },
}
ONLY_DECLARED = dict.fromkeys(["owners", "sources", "repair", "rollover"])
# Each gives the member's id, or nothing if someone else has the row.
_FREE = "(select id from members where id = $1 for no key update skip locked)"
WRITES = {
    "post": f"""
        with counted as (
            update members set post_count = post_count + 1 where id = {_FREE} returning id
        )
        insert into posts (member_id) table counted returning member_id""",
    "damage": f"update members set post_count = post_count + 100 where id = {_FREE} returning id",
    "lock": f"select {_FREE}",
}


class CountingWorld(World):
    pages, writes = PAGES | {"recheck": recheck_page}, WRITES

    def __init__(self, run, forum, form, **keys):
        run(forum.db.execute(GATES))
        entry = {"name": "counts", "table": "members", **FORMS[form], **keys}
        super().__init__(run, forum, derived=[entry], **ONLY_DECLARED)

    def write(self, write, member, on=None):
        return self.run((on or self.db).fetchval(self.writes[write], member)) is not None

    def held_page(self, kind, size, now, gate, meanwhile):
        """Call `meanwhile` while the page waits at the gate, if it gets there."""
        self.execute("select pg_advisory_lock($1)", gate)
        task = self.run(self._start(kind, size, now))
        try:
            self.run(until(lambda: task.done() or self.db.fetchval(WAITING)))
            if not task.done():
                meanwhile()
        finally:
            self.execute("select pg_advisory_unlock($1)", gate)
            self.run(task)
        return task.result()

    async def _start(self, *page):
        return asyncio.create_task(self._page(*page))

    def standing(self):
        # The model's clock is not the database's, by which a sweep's age is read.
        self.execute("update scanner.cursors set last_started_at = now() where vouches")
        database, binding = self.engine.database, self.engine.binding
        holds = Holds.of(Settings.model_construct(), database)
        snapshot = self.run(read_status(database, [binding], holds, narrowed=True))
        return snapshot.profiles[0].sources[0].standing

    def stored(self):
        return dict(self.run(self.db.fetch("select id, post_count from members")))

    def journal(self, after):
        query = "select id, key, before, after from scanner.journal where id > $1 order by id"
        return [
            (id, *(int(*json.loads(values).values()) for values in rest))
            for id, *rest in self.run(self.db.fetch(query, after))
        ]

    def rechecks(self):
        """Without those that only verify, since they would mend nothing."""
        query = "select subject::integer from scanner.rechecks where state <> 'verifying'"
        return set(self.run(self.db.column(query)))


class Counting(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        world.reset()
        world.execute("insert into members select unnest($1::integer[])", IDS)
        self.world, self.open = world, {}  # the write that each connection has not committed yet
        self.stored, self.posts = dict.fromkeys(IDS, 0), dict.fromkeys(IDS, 0)
        self.now = self.latest = START
        self.cursor = self.journal_id = 0
        self.failing = set()
        # Whether the application has not written since the sweep under way, or the last, began.
        self.quiet = self.vouched = False
        self.owed = set()  # rows that a page has found wrong, and that have not been written since

    @property
    def wrong(self):
        return {member for member in IDS if self.stored[member] != self.posts[member]}

    @property
    def busy(self):
        return {member for _, member in self.open.values()}

    @initialize(healthy=st.sets(MEMBERS, max_size=3), posting=MEMBERS)
    def begin_with_trouble(self, healthy, posting):
        for member in IDS:
            self.write("post", member)
            if member not in healthy:
                self.write("damage", member)
        self.begin_and_leave_open("post", posting)

    @rule(write=st.sampled_from(["damage", "post"]), member=MEMBERS)
    def write(self, write, member):
        if self.world.write(write, member):
            self._committed(write, member)

    @precondition(lambda self: len(self.open) < len(self.world.writers))
    @rule(write=st.sampled_from(list(WRITES)), member=MEMBERS)
    def begin_and_leave_open(self, write, member):
        if member not in self.busy:
            writer = next(w for w in self.world.writers if w not in self.open)
            self.world.execute("begin", on=writer)
            assert self.world.write(write, member, on=writer), f"lock left behind on {member}"
            self.open[writer] = write, member

    @precondition(lambda self: self.open)
    @rule(which=st.sampled_from([0, -1]), ending=st.sampled_from(["commit", "rollback"]))
    def end_transaction(self, which, ending):
        writer = list(self.open)[which]
        write, member = self.open.pop(writer)
        self.world.execute(ending, on=writer)
        if ending == "commit":
            self._committed(write, member)

    @rule(members=st.sets(MEMBERS, max_size=2))
    def fail_writes_of(self, members):
        self.world.execute("delete from faults")
        self.world.run(self.world.forum.fault(members))
        self.failing = members

    @rule(step=st.sampled_from(JUMPS), direction=st.sampled_from([1, 1, -1]))
    def jump_clock(self, step, direction):
        self.now += step * direction
        self.latest = max(self.latest, self.now)

    @rule(kind=KINDS, size=SIZES)
    def page(self, kind, size):
        self._page(kind, size)

    def _page(self, kind, size):
        return self._follow(kind, size, lambda: self.world.page(kind, size, self.now))

    @rule(kind=KINDS, size=SIZES, gate=st.sampled_from([WRITING, CHECKING]))
    def post_in_the_middle_of_a_page(self, kind, size, gate):
        def meanwhile():
            while self.open:
                self.end_transaction(0, "commit")
            for member in IDS:
                self.write("post", member)

        self._follow(
            kind, size, lambda: self.world.held_page(kind, size, self.now, gate, meanwhile)
        )

    @rule(
        kind=KINDS, size=SIZES, at=st.integers(1, 6), how=st.sampled_from(["cancel", "terminate"])
    )
    def abort_page(self, kind, size, at, how):
        before = self.world.contents()
        result, aborted = self.world.tripped_page(kind, size, self.now, at, how)
        if aborted:
            changed = set(before) ^ set(self.world.contents())
            assert not changed, f"aborted page wrote: {sorted(changed)}"
            assert result.status == "failed"
        else:
            self._follow(kind, size, lambda: result)

    @invariant()
    def nothing_is_lost(self):
        stored = self.world.stored()
        assert stored == self.stored, f"write without a journal entry: {self.stored} to {stored}"
        lost = self.owed - self.world.rechecks()
        assert not lost, f"lost finding: {lost}"

    @invariant()
    def right_only_when_it_is(self):
        if self.vouched and self.world.standing() == "right":
            assert not self.wrong, f"called right: {self.wrong}"

    def teardown(self):
        # Hypothesis also calls this after a failure, which a second one would hide.
        if sys.exception() is None:
            self._converge()

    def _converge(self):
        """Rechecks alone mend what was found, and then one whole sweep mends the rest."""
        self._end_trouble()
        self._work_off(pages=5)
        assert not self.owed, f"lost finding: {self.owed}"
        for _ in range(2):
            self.page("source", 9)
        self.nothing_is_lost()
        assert not (self.wrong or self.world.rechecks()), f"never repaired: {self.wrong}"
        self._work_off(pages=2)
        assert self.vouched and self.world.standing() == "right", "never called right"

    def _end_trouble(self):
        while self.open:
            self.end_transaction(0, "commit")
        self.fail_writes_of(set())
        self.now = self.latest + LONGEST_BACKOFF

    def _work_off(self, pages):
        idle = any(self._page("recheck", 9).status == "idle" for _ in range(pages))
        left = self.world.value("select count(*) from scanner.rechecks")
        assert idle and not left, "endless rechecks"

    def _committed(self, write, member):
        if write != "lock":
            self.quiet = self.vouched = False
        self.stored[member] += {"post": 1, "damage": 100, "lock": 0}[write]
        self.posts[member] += write == "post"

    def _follow(self, kind, size, run_page):
        wrong, excused = self.wrong, self.busy | self.failing
        if kind == "source" and not self.cursor:
            self.quiet = True
        result = run_page()
        assert result.error is None
        if kind == "source" and result.finished_sweep:
            self.vouched = self.quiet
        written, found = self._read_journal(), set()
        if kind == "source":
            ahead = [member for member in IDS if member > self.cursor]
            window, last = ahead[:size], len(ahead) <= size
            assert (result.examined, result.finished_sweep) == (len(window), last), "wrong page"
            self.cursor, found = 0 if last else window[-1], wrong.intersection(window)
            self.owed |= found - written
            self.nothing_is_lost()
            assert written <= found, f"wrong page: wrote {written} in {window}"
        self.check_no_wait(result, found - written - excused)
        return result

    def check_no_wait(self, result, passed_over):
        errors = {delivery.error for delivery in result.deliveries}
        assert not any("lock timeout" in error for error in errors), "waited for a writer"
        assert not passed_over, f"held up by a neighbour: {passed_over}"

    def _may_write(self, member):
        return {self.posts[member]}

    def _read_journal(self):
        written = set()
        for id, member, before, after in self.world.journal(self.journal_id):
            posts, stored = self.posts[member], self.stored[member]
            assert after in self._may_write(member), f"lost increment: wrote {after} for {posts}"
            assert before == stored, f"wrong journal entry: {before} for {stored}"
            assert before != after, f"wrote a right row: {member}"
            self.stored[member], self.journal_id = after, id
            written.add(member)
        self.owed -= written
        return written
