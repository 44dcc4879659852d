"""Checking a profile against a database, read-only, and saying how to mend each problem."""
