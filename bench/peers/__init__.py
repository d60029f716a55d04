"""LychD beside the careful script and `podman auto-update`, on the same updates."""
