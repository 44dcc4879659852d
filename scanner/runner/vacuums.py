"""Which work has to wait for the vacuums that are running."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from scanner.lanes.apply import ApplyLane
from scanner.lanes.catalog import CatalogLane
from scanner.lanes.inbox import InboxLane
from scanner.lanes.lane import Lane
from scanner.lanes.recheck import RecheckLane
from scanner.lanes.request import RequestLane
from scanner.lanes.retry import RetryLane
from scanner.lanes.rollover.lane import RolloverLane
from scanner.lanes.source import SourceLane
from scanner.lanes.undo import UndoLane
from scanner.plan.binding import Binding
from scanner.profile.written import Named, tables_written


class Vacuumed(NamedTuple):
    schema: str
    name: str
    on_search_path: bool

    def is_named(self, table: Named, tenant: str | None) -> bool:
        schema = table.schema or tenant
        return self.name == table.name and (
            self.schema == schema if schema else self.on_search_path
        )


def waiting_for(vacuums: Sequence[Vacuumed], binding: Binding) -> dict[str | None, Vacuumed]:
    """The sources that write one of these tables. None stands for the profile's repair."""
    if not vacuums or binding.is_root:
        return {}
    return {
        source: vacuumed
        for source, tables in _written(binding).items()
        for table in tables
        for vacuumed in vacuums
        if vacuumed.is_named(table, binding.schema)
    }


@lru_cache(maxsize=1024)
def _written(binding: Binding) -> dict[str | None, set[Named]]:
    return tables_written(binding.profile)


def writers_in(lane: Lane[Any]) -> set[str | None]:
    """The sources that the lane may write for, and None if it runs the repair by itself."""
    match lane:
        case SourceLane() | RecheckLane() | InboxLane():
            return {source.name for source in lane.sources}
        case ApplyLane() | UndoLane(dry_run=False):
            return {lane.entry.name}
        case RetryLane() | CatalogLane() | RolloverLane() | RequestLane():
            return {None}
    return set()
