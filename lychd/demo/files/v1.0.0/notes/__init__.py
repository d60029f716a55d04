"""A very small note server."""
