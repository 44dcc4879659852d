"""The sample page: try a careful source's new definition on rows from all over a large table.

Its findings wait until the definition is accepted, which a whole sweep might take hours to do.
"""

from datetime import datetime

from scanner.check.step import check_of
from scanner.findings.accepting import go_on_sampling
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Effort, Result
from scanner.profile.model import Profile
from scanner.store import fuses
from scanner.store.page import Status, Stop, open_page


class SampleLane(Lane[Result]):
    kind, result, due = "sample", Result, fuses.SAMPLE_DUE
    reported, asks_first = False, True

    @classmethod
    def serves(cls, profile: Profile) -> bool:
        return any(source.careful for source in profile.all_sources.values())

    async def work(self, sizes: Sizes, now: datetime | None) -> Result:
        size, asking = sizes(None), self.asking()
        async with open_page(self.db, self.binding, now, asking.into(fuses.SAMPLE_DUE)) as page:
            if not (size and page.opening["due"]):
                raise Stop(Status.IDLE)
            await page.lock_delivery()
            if not (sample := await fuses.next_sample(page, asking)):
                raise Stop(Status.IDLE)
            source = self.binding.profile.source(sample.source)
            check = await check_of(page.tx, self.binding, source)
            examined = await go_on_sampling(page, check, sample, size)
        # The size is rounded to whole windows, which must not keep the pace from raising it.
        return Result(Status.OK, size, examined, effort=Effort(walked=size if examined else None))
