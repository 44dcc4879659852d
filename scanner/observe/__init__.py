"""Logs, metrics, status and HTTP."""
