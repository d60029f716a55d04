"""Where a URL that upstream has committed may lead, and whether it gets the operator's logins."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from lychd_base.errors import Unfit

_HOST = r"(?P<host>\w[\w.-]*|\[[0-9a-f:]+\])"
_URL = rf"(?P<scheme>https?|ssh|git)://(?:\w[^/\s\\?#]*@)?{_HOST}(?::(?P<port>\d+))?(?P<path>/.*|)"
_SCP = rf"(?P<scheme>)(?:\w[\w.-]*@)?{_HOST}(?P<port>):(?![:-]|//)(?P<path>.+)"
_PLAIN = r"[\w.+~%@:/\[\]=,-]+"  # nothing that a shell or a credential helper takes for more


@dataclass(frozen=True)
class Address:
    url: str
    as_operator: bool = True
    protocols: str = ""  # all that git may use for it; by default, what the operator allows

    def lead_to(self, url: str, what: str) -> "Address":
        """The address of a submodule or an LFS server that the repository here names."""
        here, is_relative = _parts(self.url), url.startswith(("./", "../"))
        if not here and not _parts(url):
            return self._beside(url, what)
        if not re.fullmatch(_PLAIN, url, re.ASCII):
            raise _refusal(what, "has characters that a plain URL does not")
        if here and is_relative:  # only the path can change, never the host
            path = posixpath.normpath(posixpath.join(here["path"] or "/", url))
            url = self.url[: here.start("path")] + path
        if not (there := _parts(url)):
            raise _refusal(what, "is neither https, http, ssh nor git")
        if self.as_operator and here and _is_same_server(here, there):
            return Address(url, True, "https:http:ssh:git")
        if there["scheme"] in ("ssh", ""):
            raise _refusal(what, "would need your ssh keys on another host than upstream's")
        return Address(url, False, "https:http:git")

    def _beside(self, url: str, what: str) -> "Address":
        """An upstream that is a folder may name the repositories next to it, and no others."""
        here = Path(self.url.removeprefix("file://")).resolve()
        there = (here / unquote(url.removeprefix("file://")).replace("\0", "")).resolve()
        if there.parent != here.parent or not there.is_dir() or not here.is_dir():
            raise _refusal(what, "is neither on the network nor a folder next to upstream's")
        return Address(str(there), False, "file")


def _parts(url: str) -> re.Match[str] | None:
    return re.fullmatch(_URL, url, re.ASCII) or re.fullmatch(_SCP, url, re.ASCII)


def _is_same_server(here: re.Match[str], there: re.Match[str]) -> bool:
    if here["host"].lower() != there["host"].lower():
        return False
    ways = {(one["scheme"], one["port"] or "") for one in (here, there)}
    return len(ways) == 1 or ways <= {("https", ""), ("ssh", ""), ("", "")}


def _refusal(what: str, why: str) -> Unfit:
    return Unfit(
        f"The URL of {what} {why}, so LychD does not follow it.",
        "If you trust it, fetch it yourself: see docs/checkouts.md.",
    )
