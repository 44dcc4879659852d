"""What the scanner owes to whom, worked out in plain Python without any of the product's code."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

START = datetime(2030, 1, 1, 23, 20, tzinfo=UTC)
LONGEST_BACKOFF = timedelta(minutes=15)


@dataclass
class Job:
    id: int
    owner: int
    key: str
    reason: str
    started: bool = False
    outdated: bool = False  # it read its owner before the latest damage


class Model:
    def __init__(self):
        self.now = self.latest = START
        self.members, self.broken, self.failing, self.busy = set(), set(), set(), set()
        self.jobs = {}  # those that have not finished, by id
        self.asked = set()  # every (owner, key) that has had a job
        self.sweep, self.cursor, self.watermark = 0, None, None
        self.findings = set()  # every (owner, key) that a source page has met
        self.unanswered = set()  # owners found broken, with no job yet that could repair them
        self.stale = set()  # owners with no catalog job since a change that concerns them
        self.last_day = {}  # of each owner's rollovers
        self.excused_until = {}  # for owners whose rollover may be backing off

    def move_clock(self, step):
        self.now += step
        self.latest = max(self.latest, self.now)

    def committed(self, write, owner):
        if write == "damage":
            self.members.add(owner)
            self.broken.add(owner)
            for job in self.jobs.values():
                job.outdated |= job.started and job.owner == owner
        elif write == "change_one":
            self.stale |= {owner} & self.members
        elif write == "change_all":
            self.stale |= self.members

    def finished(self, job):
        del self.jobs[job.id]
        if not job.outdated:
            self.broken.discard(job.owner)

    def source_page(self, size, examined, closed):
        if self.watermark is None:
            self.watermark = max(self.members)
        ahead = [m for m in sorted(self.members) if (self.cursor or 0) < m <= self.watermark]
        page = ahead[:size]
        assert (examined, closed) == (len(page), page == ahead), f"wrong page: expected {page}"
        key = f"drift:counts:{self.sweep}:{self.cursor or 'start'}"
        found = self.broken.intersection(page)
        self.findings |= {(owner, key) for owner in found}
        self.unanswered |= found
        if closed:
            self.sweep, self.cursor, self.watermark = self.sweep + 1, None, None
        else:
            self.cursor = page[-1]

    def rollover_page(self, size, examined):
        for owner in self.busy | self.failing:
            until = self.now + LONGEST_BACKOFF
            self.excused_until[owner] = max(until, self.excused_until.get(owner, until))
        if examined < size:
            waiting = {
                o for o in self.owed_a_day() if self.excused_until.get(o, self.now) <= self.now
            }
            assert not waiting, f"missed rollover: {waiting}"

    def owed_a_day(self):
        today = self.now.date()
        return {o for o in self.members if o not in self.last_day or self.last_day[o] < today}

    def queued(self, job):
        request = (job.owner, job.key)
        assert request not in self.asked, f"delivered twice: {job}"
        assert job.owner in self.members - self.busy, f"delivered without the lock: {job}"
        if job.reason == "drift":
            assert request in self.findings, f"wrong page: nothing found for {job}"
            assert job.owner not in self._with_unstarted_job(), f"already covered: {job}"
        elif job.reason == "catalog":
            self.stale.discard(job.owner)
        else:
            assert job.key == f"rollover:{self.now.date()}", f"rollover for another day: {job}"
            assert job.owner in self.owed_a_day(), f"rollover not owed: {job}"
            self.last_day[job.owner] = self.now.date()
        self.asked.add(request)
        self.jobs[job.id] = job

    def check_nothing_lost(self, drift_retries, catalog_retries, scopes):
        self.unanswered -= self._with_unstarted_job()
        lost = self.unanswered - set(drift_retries)
        assert not lost, f"lost finding: {lost}"
        lost = set() if None in scopes else self.stale - set(catalog_retries) - set(scopes)
        assert not lost, f"lost catalog change: {lost}"

    def check_converged(self):
        assert not self.unanswered, f"lost finding: {self.unanswered}"
        assert not self.stale, f"lost catalog change: {self.stale}"
        assert not self.owed_a_day(), f"missed rollover: {self.owed_a_day()}"
        assert not self.broken, f"never repaired: {self.broken}"

    def _with_unstarted_job(self):
        return {job.owner for job in self.jobs.values() if not job.started}
