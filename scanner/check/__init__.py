"""A window of a table in, findings out. Nothing here writes."""
