"""What LychD stores says which format it is in, so that an older LychD never misreads it."""

from pathlib import Path

from lychd_base.errors import LychdError


def require_known(path: Path, content: object, newest: int) -> None:
    """Ask before validating: a newer format may have any other shape."""
    found = content.get("format") if isinstance(content, dict) else None
    if isinstance(found, int) and found > newest:
        raise LychdError(
            f"{path} is in format {found}, which needs a newer LychD; this one reads {newest}.",
            "Upgrade LychD. Nothing was changed.",
        )
