"""Profiles: their model, their loading, and their tables as the database has them."""
