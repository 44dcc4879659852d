"""Scheduling, pace and signals."""
