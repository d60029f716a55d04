"""Poetry's own way of listing dependencies, as ordinary requirements."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from packaging.version import Version


def requirements(table: Mapping[str, Any]) -> Iterator[str]:
    for name, entries in table.items():
        for entry in entries if isinstance(entries, list) else [entries]:
            entry = entry if isinstance(entry, dict) else {"version": entry}
            if name == "python" or entry.get("optional"):
                continue
            extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
            url = entry.get("git") or entry.get("url")
            wanted = f" @ {url} " if url else ",".join(_bounds(entry.get("version", "*")))
            pythons = (
                re.split(r"(?=\d)", bound, maxsplit=1)
                for bound in _bounds(entry.get("python", "*"))
            )
            markers = [f"python_full_version {sign} '{version}'" for sign, version in pythons]
            markers += [f"sys_platform == '{entry['platform']}'"] if "platform" in entry else []
            markers += [f"({entry['markers']})"] if "markers" in entry else []
            yield f"{name}{extras}{wanted}" + (f"; {' and '.join(markers)}" if markers else "")


def _bounds(constraint: str) -> Iterator[str]:
    if "|" in constraint:
        return  # a requirement cannot say "or"; the lock file chooses
    for sign, version in re.findall(r"([\^~<>=!]*)\s*(\d[\w.*+-]*)", constraint):
        if sign not in ("^", "~"):
            yield f"{'==' if sign in ('', '=') else sign}{version}"
            continue
        release, last = Version(version).release, version.count(".")
        fixed = (
            next((n for n, part in enumerate(release) if part), last)
            if sign == "^"
            else min(1, last)
        )
        yield f">={version}"
        yield "<" + ".".join(map(str, [*release[:fixed], release[fixed] + 1]))
