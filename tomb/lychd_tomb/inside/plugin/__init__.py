"""On the path of test environments, and so apart from the other programs."""
