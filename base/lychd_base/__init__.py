"""The few things that every part of LychD shares."""
