"""A real application under load, beside a daemon that writes with its discovered profile."""
