"""Sending the outbox's jobs to a webhook or a broker, with no transaction open meanwhile."""
