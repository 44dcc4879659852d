"""A profile held against the database's catalog: its tables, its keys, and their SQL."""
