"""Keep the body from commanding the user's systemd, which would run `lychd approve` for it."""

import os
from pathlib import Path


def hidden() -> list[str | Path]:
    """Options for bubblewrap that cover the manager's own socket, and the bus that it is on."""
    usual = f"/run/user/{os.geteuid()}"
    options: list[str | Path] = []
    for runtime in {
        Path(name).resolve() for name in (usual, os.getenv("XDG_RUNTIME_DIR") or usual)
    }:
        if os.path.isdir(runtime / "systemd"):
            options += ["--tmpfs", runtime / "systemd"]
        if os.path.exists(runtime / "bus"):
            options += ["--ro-bind", os.devnull, runtime / "bus"]
    return options
