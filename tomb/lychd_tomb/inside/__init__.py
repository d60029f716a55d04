"""Small programs that run on the Python of a body (3.8 or later), with nothing else."""
