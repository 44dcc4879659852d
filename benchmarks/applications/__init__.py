"""Measures `scanner discover` on real applications, filled through their own code."""
