"""Rolling each owner over to its new day."""
