"""Read the environment in which an adopted daemon has been running, without running it."""

from collections.abc import Set
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from lychd_base.errors import LychdError

INSTALLERS = {"pip", "uv", "wheel"}


@dataclass
class Environment:
    folder: Path | None = None
    pins: dict[str, str] = field(default_factory=dict)  # what came from an index
    by_hand: dict[str, str] = field(default_factory=dict)  # name: the folder or URL it came from
    requires: dict[str, set[str]] = field(default_factory=dict)

    @property
    def python(self) -> Path | None:
        return (self.folder / "bin/python").resolve() if self.folder else None

    def only_here(self, covered: set[str], tools: Set[str]) -> list[str]:
        """Installed packages that `covered`, development tools and the rest do not account for."""
        tools = {name for name in self.pins if "pytest" in name or name in tools}
        rest = self.pins.keys() - covered - tools - INSTALLERS
        implied = {other for name in rest | tools for other in self.requires[name]}
        return sorted(rest - implied)


def read(checkout: Path, given: Path | None) -> Environment:
    if given and not (given / "pyvenv.cfg").is_file():
        raise LychdError(f"{given} is not a virtual environment: it has no pyvenv.cfg.")
    inside = sorted(path.parent for path in checkout.glob("*/pyvenv.cfg"))
    inside = inside or sorted(path.parent for path in checkout.glob("[!.]*/*/pyvenv.cfg"))
    if not given and len(inside) > 1:
        names = (str(path.relative_to(checkout)) for path in inside)
        raise LychdError(
            f"{checkout} holds several environments: {', '.join(names)}.",
            "Name the one that the daemon runs in with --env.",
        )
    found = Environment(given or next(iter(inside), None))
    sites = [str(path) for path in found.folder.glob("lib/*/site-packages")] if found.folder else []
    for package in distributions(path=sites):
        if not package.name:
            continue
        name = canonicalize_name(package.name)
        if origin := package.read_text("direct_url.json"):
            found.by_hand[name] = origin
        else:
            found.pins[name] = package.version
        found.requires[name] = set(filter(None, map(_always_required, package.requires or [])))
    return found


def _always_required(text: str) -> str | None:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return None
    wanted = not requirement.marker or requirement.marker.evaluate({"extra": ""})
    return canonicalize_name(requirement.name) if wanted else None
