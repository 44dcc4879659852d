"""Keeps derived data in PostgreSQL right. The names here are all of the public Python."""

# Python binds a subpackage's name when it is first imported. So that is done here, before the
# function takes the name, and no later import of the subpackage takes it back.
import scanner.plan  # noqa: F401
from scanner.api import Applied, Finding, Planned, PlannedColumn, Totals, apply, audit, plan, sweep
from scanner.errors import ScannerError

__all__ = [
    "Applied",
    "Finding",
    "Planned",
    "PlannedColumn",
    "ScannerError",
    "Totals",
    "apply",
    "audit",
    "plan",
    "sweep",
]
