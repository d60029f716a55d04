"""The model's server: how it is asked, and how its key is kept out of what it says."""

import json
import re
from typing import Any

import httpx2

from lychd import secrets
from lychd.entity.host import Host
from lychd_base.errors import LychdError

# For a client, waiting or not. A proxy that the environment names is for other hosts.
CLIENT: dict[str, Any] = {
    "limits": httpx2.Limits(max_connections=None),
    "mounts": dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"]),
}
_CONNECTING = 10  # seconds


class Unanswered(LychdError):
    """The model's server is at fault."""


class Endpoint:
    def __init__(self, host: Host, entity: str) -> None:
        self.model, self._key = host.codex.model_of(entity), ""
        if self.model.key:
            name = f"for the model of {entity}"
            try:
                self._key = secrets.read(host.home, name, self.model.key).lstrip("\ufeff").strip()
            except LychdError as error:
                raise LychdError(error.message, "Set it where LychD runs, and retry.") from None
            if not re.fullmatch("[ -~]+", self._key):
                raise LychdError(f"The secret {name} is not one line of ASCII.", "Correct it.")

    def request(self, body: dict[str, Any], timeout: float) -> httpx2.Request:
        headers = {"Content-Type": "application/json", "User-Agent": "lychd"}
        base, mark, query = self.model.url.partition("?")
        return httpx2.Request(
            "POST",
            f"{base.rstrip('/')}/chat/completions{mark}{query}",
            headers=headers | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            content=json.dumps(body | {"model": self.model.name}).encode(),
            extensions={
                "timeout": httpx2.Timeout(timeout, connect=min(timeout, _CONNECTING)).as_dict()
            },
        )

    def redacted(self, said: bytes) -> bytes:
        """For errors, which may quote the request. The model itself never sees the key."""
        if not (key := self._key.encode()):
            return said
        pattern = re.escape(key).replace(b"/", rb"\\?/")
        return re.sub(pattern if len(key) > 7 else rb"\b%s\b" % pattern, b"[key]", said)

    def failure(self, error: httpx2.HTTPError) -> Unanswered:
        cause = self.redacted(f"{type(error).__name__}: {error}".encode()).decode().strip(": .")
        return Unanswered(
            f"The model {self.model.name} did not answer ({cause}).",
            "See that its server runs at the `url` in the Codex.",
        )
