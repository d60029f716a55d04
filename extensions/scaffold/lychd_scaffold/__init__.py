"""The scaffold: an entity's identity, as ordered blocks of Markdown."""
