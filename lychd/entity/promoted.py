"""What the Vessel takes from a generation. It comes from the commits that were consented to, never
from the generation's own folders, to which the body can write."""

import json
import tomllib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from lychd.body import Body
from lychd.codex import CORE
from lychd.home import Home
from lychd_base import files
from lychd_crypt import contents, trees
from lychd_crypt.dream import Dream
from lychd_crypt.generation import Generation

GROUP = "lychd"  # of entry points
DECLARED = ".lychd"  # the folder, at the top of any repository, that holds KIND/NAME.toml


@dataclass(frozen=True)
class Module:
    name: str
    repository: str
    root: Path  # from which it is imported


def is_declared(path: str) -> bool:
    return path.startswith(DECLARED) and PurePosixPath(f"/{path}").match(f"/{DECLARED}/*/*.toml")


def modules(hosted: Path) -> dict[str, Module]:
    """The extensions of the Vessel that a generation brings, by name."""
    listed = json.loads((hosted / "index.json").read_bytes())["modules"]
    return {
        name: Module(module, root.partition("/")[0], hosted / root)
        for name, (root, module) in listed.items()
    }


def extends_the_vessel(body: Body, repository: str) -> bool:
    """And so not the body."""
    tip = body.generation.manifest.sources[repository].tip
    may = repository != CORE and (body.folder(repository) / "pyproject.toml").exists()
    return may and bool(_entry_points(body.home.dream(repository), tip))


def differ(one: Body, other: Body) -> bool:
    """Whether other code runs in the Vessel under these two."""

    def tips(body: Body) -> set[str]:
        brought = modules(prepare(body.home, body.generation)).values()
        return {body.generation.manifest.sources[module.repository].tip for module in brought}

    return one.home.is_itself or tips(one) != tips(other)


def folder(generation: Generation) -> Path:
    return generation.folder / "hosted"


def prepare(home: Home, generation: Generation) -> Path:
    """`folder`, with `index.json` and the sources of each extension of the Vessel."""
    made = folder(generation)
    if not made.exists():
        held = files.lock(home.control / "hosted.lock", wait=True)
        assert held
        with held:
            if not made.exists():
                _fill(home, generation, staged := files.staging(made))
                files.publish(staged, made)
    return made


def _fill(home: Home, generation: Generation, staged: Path) -> None:
    declared: dict[str, str] = {}
    found: dict[str, list[str]] = {}
    for name, source in generation.manifest.sources.items():
        dream = home.dream(name)
        for path in contents.entries(dream, source.tip):
            if is_declared(path) and (text := trees.read(dream, source.tip, path)) is not None:
                declared[f"{name}/{path}"] = text.removeprefix("\ufeff")
        if name != CORE and (points := _entry_points(dream, source.tip)):
            dream.export(source.tip, staged / name)
            root = f"{name}/src" if (staged / name / "src").is_dir() else name
            found |= {point: [root, module] for point, module in points.items()}
    files.write(staged / "index.json", json.dumps({"declared": declared, "modules": found}))


@lru_cache(maxsize=128)
def _entry_points(dream: Dream, commit: str) -> dict[str, str]:
    """The extensions of the Vessel that a project offers: their modules, by name."""
    found = contents.entries(dream, commit).get("pyproject.toml")
    text = trees.text(dream, found.id) if found and found.is_file else ""
    try:
        return dict(tomllib.loads(text.removeprefix("\ufeff"))["project"]["entry-points"][GROUP])
    except (ValueError, KeyError, TypeError):
        return {}
