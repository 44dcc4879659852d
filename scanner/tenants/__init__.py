"""Finding the schemas of a profile with `schemas`, and taking them on."""
