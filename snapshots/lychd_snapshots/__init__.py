"""Copies of the data of a body: taking, comparing and restoring them."""
