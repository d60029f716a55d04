"""LychD: the Vessel, which runs the update cycle of a locally patched daemon."""
