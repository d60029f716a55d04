"""Ceremonies: an entity's routines."""
