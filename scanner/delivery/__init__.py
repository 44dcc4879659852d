"""Requests in, outcomes out: the application's locks and its repair."""
