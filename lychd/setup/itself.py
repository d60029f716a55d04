"""`init --self`: the settings with which LychD is its own body, and where it came from."""

import json
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lychd.setup.detect import Settings
from lychd_base.errors import LychdError

_EXTRAS = {"entity": "onnxruntime", "postgres": "psycopg"}  # those that it has, it keeps


def settings() -> Settings:
    body = {
        "run": "lychd serve",
        "health": "lychd serve --check",
        "test": "pytest -m offline",
        "persist": [],
    }
    extras = [extra for extra, module in _EXTRAS.items() if find_spec(module)]
    return {"body": body | ({"extras": extras} if extras else {}), "phylactery": {}}


def origin() -> dict[str, str]:
    """The [upstream] that this LychD was installed from, as the installer recorded it."""
    record = json.loads(distribution("lychd").read_text("direct_url.json") or "{}")
    url = urlsplit(record.get("url", ""))
    if "vcs_info" in record:
        branch = record["vcs_info"].get("requested_revision")
        return {"url": record["url"]} | ({"branch": branch} if branch else {})
    if url.scheme == "file" and (Path(unquote(url.path)) / ".git").exists():
        return {"url": unquote(url.path)}
    raise LychdError(
        "This LychD was not installed from a git repository.",
        "Name its upstream: `lychd init --self URL`.",
    )


def require_lychd(sources: Path) -> None:
    if not (sources / "lychd/known_good.py").exists():
        raise LychdError(
            "That upstream is not a LychD that can be its own body.",
            "For any other daemon, leave out --self.",
        )
