"""Scheduling and signals."""
