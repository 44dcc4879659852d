"""The control tables. Each module owns the SQL of one, behind typed arguments."""
