"""The declared counter again, watched: whatever is wrong is always waiting for a recheck."""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from tests.model.declared import CHECKING, IDS, MEMBERS, WRITES, WRITING, Counting, CountingWorld
from tests.model.machine import SIZES

BUGS = st.sampled_from(["uncounted", "damage"])


class WatchedWorld(CountingWorld):
    # This one takes no lock, so it can commit even while its member is being written.
    writes = WRITES | {"uncounted": "insert into posts (member_id) values ($1) returning member_id"}

    def __init__(self, run, forum):
        watch = {"posts": "member_id", "members": "id"}
        super().__init__(run, forum, "columns", watch=watch, causes=True)

    def reset(self):
        super().reset()
        self.execute("select scanner.set_inbox_level(feed, 0) from scanner.watches")

    def inbox(self):
        query = "select at, unnest(owners)::integer from scanner.inbox"
        return {*map(tuple, self.run(self.db.fetch(query)))}


class Watching(Counting):
    def __init__(self, world):
        super().__init__(world)
        self.unseen = Counter()  # uncounted posts since the page began
        self.touched = set()  # by the application, since the page began

    @property
    def busy(self):
        return {member for write, member in self.open.values() if write != "uncounted"}

    @rule(bug=BUGS, member=MEMBERS)
    def write_with_a_bug(self, bug, member):
        self.write(bug, member)

    @precondition(lambda self: len(self.open) < len(self.world.writers))
    @rule(bug=BUGS, member=MEMBERS)
    def commit_after_later_changes_were_checked(self, bug, member):
        self.begin_and_leave_open(bug, member)
        for other in IDS:
            if other != member:
                self.write("post", other)
        self.catch_up()
        self.end_transaction(-1, "commit")

    @rule(bug=BUGS, member=MEMBERS, size=SIZES, gate=st.sampled_from([CHECKING, WRITING]))
    def break_an_owner_during_its_recheck(self, bug, member, size, gate):
        self.catch_up()
        self.write("post" if gate == CHECKING else "damage", member)

        def held():
            return self.world.held_page(
                "recheck", size, self.now, gate, lambda: self.write(bug, member)
            )

        self._follow("recheck", size, held)

    @rule()
    def catch_up(self):
        self._work_off_inbox()
        self._page("recheck", 9)

    @invariant()
    def nothing_is_lost(self):
        super().nothing_is_lost()
        lost = self.wrong - self.world.rechecks() - {member for _, member in self.world.inbox()}
        assert not lost, f"lost change: {lost}"

    def _converge(self):
        """With no sweep."""
        self._end_trouble()
        self._work_off_inbox()
        self._work_off(pages=8)
        self.nothing_is_lost()
        assert not self.wrong, f"never repaired: {self.wrong}"

    def _work_off_inbox(self):
        """Each page takes either stored rechecks or changes, and the rechecks go first."""
        for _ in range(len(self.world.inbox()) + 3):
            self._page("recheck", 99)
            if not self.world.inbox():
                return
        assert not self.world.inbox(), "endless inbox"

    def _committed(self, write, member):
        self.touched.add(member)
        if write == "uncounted":
            self.quiet = self.vouched = False
            self.posts[member] += 1
            self.unseen[member] += 1
        else:
            super()._committed(write, member)

    def _follow(self, kind, size, run_page):
        before, self.unseen, self.touched = self.world.inbox(), Counter(), set()
        result = super()._follow(kind, size, run_page)
        woken = {member for _, member in self.world.inbox() - before} - self.touched
        assert not woken, f"woke itself: {woken}"
        return result

    def _may_write(self, member):
        """A post that takes no lock may come too late for the write, and is then in the inbox."""
        return {self.posts[member], self.posts[member] - self.unseen[member]}
