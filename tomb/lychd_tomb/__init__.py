"""The Tomb: the sandbox in which all unapproved code runs."""
