"""Connections, the page transaction, named SQL and the control schema."""
