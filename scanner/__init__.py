"""Keeps derived data in PostgreSQL right. The names here are all of the public Python."""

from scanner.api import Finding, Totals, audit, sweep
from scanner.errors import ScannerError

__all__ = ["Finding", "ScannerError", "Totals", "audit", "sweep"]
