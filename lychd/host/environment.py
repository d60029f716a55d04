"""The variables of the operator's shell that the Reactor and the Vessel need under systemd."""

import os
import shlex
from pathlib import Path

from lychd.codex import Codex
from lychd.home import Home
from lychd_base import cache, files
from lychd_base.errors import LychdError
from lychd_base.programs import NETWORK, inherited

_NEEDED = (
    "PATH", "HOME", "LANG", "LC_", "TZ", "PYENV", "NETRC", "UV_", "GIT_SSH", "GIT_SSL_",
    "PGPASSFILE", "PGSSL", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
    "CONTAINERS_", "STORAGE_DRIVER", "STORAGE_OPTS", *NETWORK,
)  # fmt: skip


def file(home: Home) -> Path:
    """Not in the units, which anyone can read: it may hold secrets."""
    return home.root / "host.env"


def read(home: Home) -> dict[str, str]:
    words = shlex.split(file(home).read_text()) if file(home).exists() else []
    return dict(word.partition("=")[::2] for word in words)


def gather(home: Home, codex: Codex) -> dict[str, str]:
    """A secret that is not set now keeps the value that it was last installed with."""
    known = read(home) | dict(os.environ)
    found = inherited(*_NEEDED) | {"LYCHD_CACHE": str(cache.root())}
    for name, secret in codex.secrets.items():
        if secret.env and secret.env not in known:
            raise LychdError(
                f"The secret {name} refers to ${secret.env}, which is not set.",
                'Set it, or refer to a file with { file = "PATH" }, and retry.',
            )
        found |= {secret.env: known[secret.env]} if secret.env else {}
    return found


def write(home: Home, variables: dict[str, str]) -> None:
    text = "".join(f"{name}={shlex.quote(value)}\n" for name, value in sorted(variables.items()))
    file(home).touch(0o600)
    files.write(file(home), text)
