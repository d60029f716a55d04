"""On the path of a Python that is started ahead of its turn."""
