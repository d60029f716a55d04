"""A small daemon that keeps entries, for the benchmark to update."""
