"""Choose the interpreter of a generation, and run uv, always far from any candidate's files."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache as remembered
from pathlib import Path

from packaging.markers import Marker, default_environment
from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from lychd_base import cache
from lychd_base.errors import LychdError, Unfit
from lychd_base.programs import NETWORK, Result, inherited, run

OLDEST = ">=3.8"  # for the programs that run inside the Tomb
ASK = (
    "import json, os, platform, sys; print(json.dumps([os.path.realpath(sys._base_executable),"
    " os.path.realpath(sys.base_prefix), platform.python_version()]))"
)


@dataclass(frozen=True)
class Python:
    executable: Path
    prefix: Path
    version: str

    def site_packages(self, env: Path) -> Path:
        return next(env.glob("lib/*/site-packages"))

    def wants(self, marker: Marker | None, extra: str = "") -> bool:
        facts = {key: str(value) for key, value in default_environment().items()} | {
            "python_version": ".".join(self.version.split(".")[:2]),
            "python_full_version": self.version,
            "implementation_version": self.version,
            "extra": extra,
        }
        return marker is None or marker.evaluate(facts)


def uv(*args: str | Path, check: bool = True) -> Result:
    env = inherited("PATH", "HOME", "XDG_DATA", "PYENV", "NETRC", "UV_PYTHON_INSTALL", "UV_HTTP",
                    "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", *NETWORK)  # fmt: skip
    env |= {"UV_CACHE_DIR": str(cache.root() / "uv"), "UV_NO_CONFIG": "1", "NO_COLOR": "1"}
    return run([find_uv_bin(), *args], env=env | {"UV_NO_WRAP": "1"}, check=check, tied=True)


@remembered
def inspect(executable: Path) -> Python:
    found, prefix, version = json.loads(run([executable, "-I", "-S", "-c", ASK], env={}).out)
    return Python(Path(found), Path(prefix), version)


def choose(
    accepted: list[str], setting: str | None, familiar: Path | None, hint: str | None
) -> Python:
    """The Codex's; else, of those that the body accepts: the one in use, hinted at, ours, any."""
    allowed = SpecifierSet(",".join([OLDEST, *accepted]), prereleases=True)
    if setting:
        if (python := _find(setting)).version not in allowed:
            raise Unfit(
                f"The body needs Python {allowed}, and the Codex names {python.version}.",
                "Change `python` under [forge].",
            )
        return python
    if familiar and familiar.exists() and inspect(familiar).version in allowed:
        return inspect(familiar)
    own = inspect(Path(os.path.realpath(sys.executable)))
    if hint and not own.version.startswith(f"{hint}."):
        with suppress(LychdError):
            return _find(str(allowed & f"=={hint}.*"))
    return own if own.version in allowed else _find(str(allowed))


def _find(request: str) -> Python:
    find = ("python", "find", "--system", "--no-project", "--", request)
    if uv(*find, check=False).code:
        uv("python", "install", "--no-bin", "--", request, check=False)
    if (found := uv(*find, check=False)).code:
        raise LychdError(
            f"No Python {request} is installed, and uv could not download one.",
            "Install one, and put it on PATH or name it as `python` under [forge].",
        )
    return inspect(Path(found.out.strip()))
