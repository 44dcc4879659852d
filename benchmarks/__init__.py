"""`make bench`. docs/design/benchmarks.md has the method and the results."""
