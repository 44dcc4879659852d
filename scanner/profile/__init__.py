"""The format of a profile, and reading one from a file. Nothing here knows a database."""
