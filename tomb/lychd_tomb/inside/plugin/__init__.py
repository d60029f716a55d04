"""On the path of test runs, and so apart from the other programs."""
