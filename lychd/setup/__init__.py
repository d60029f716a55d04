"""Making a home, and adding extensions to it."""
