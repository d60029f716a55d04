"""On PYTHONPATH while a job's deprecation warnings are wanted."""
