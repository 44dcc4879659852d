"""Making, upgrading and removing what the scanner keeps in the database."""
