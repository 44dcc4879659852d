"""One module for each kind of page. The daemon and `scanner once` run LANES, in this order."""

from typing import Any

from scanner.lanes.broadcast import BroadcastLane
from scanner.lanes.catalog import CatalogLane
from scanner.lanes.clock import ClockLane
from scanner.lanes.inbox import InboxLane
from scanner.lanes.lane import Lane
from scanner.lanes.prune import PruneLane
from scanner.lanes.recheck import RecheckLane
from scanner.lanes.retry import RetryLane
from scanner.lanes.rollover.lane import RolloverLane
from scanner.lanes.sample import SampleLane
from scanner.lanes.source import SourceLane

LANES: list[type[Lane[Any]]] = [
    ClockLane,
    SourceLane,
    RetryLane,
    PruneLane,
    RolloverLane,
    CatalogLane,
    InboxLane,
    RecheckLane,
    SampleLane,
]
# For what the tenants of a profile with `schemas` have in common.
ROOT_LANES: list[type[Lane[Any]]] = [ClockLane, BroadcastLane]
