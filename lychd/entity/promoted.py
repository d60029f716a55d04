"""What the Vessel takes from a generation. It comes from the commits that were consented to, never
from the generation's own folders, to which the body can write."""

import json
import tomllib
from pathlib import Path, PurePosixPath

from lychd.codex import CORE
from lychd.home import Home
from lychd_base import files
from lychd_crypt import trees
from lychd_crypt.generation import Generation

GROUP = "lychd"  # of entry points
DECLARED = ".lychd"  # the folder, at the top of any repository, that holds KIND/NAME.toml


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
    modules: dict[str, list[str]] = {}
    for name, source in generation.manifest.sources.items():
        dream = home.dream(name)
        for path in trees.paths(dream, source.tip):
            is_one = PurePosixPath(f"/{path}").match(f"/{DECLARED}/*/*.toml")
            if is_one and (text := trees.read(dream, source.tip, path)) is not None:
                declared[f"{name}/{path}"] = text.removeprefix("\ufeff")
        project = name != CORE and trees.read(dream, source.tip, "pyproject.toml")
        if project and (points := entry_points(project)):
            dream.export(source.tip, staged / name)
            root = f"{name}/src" if (staged / name / "src").is_dir() else name
            modules |= {point: [root, module] for point, module in points.items()}
    files.write(staged / "index.json", json.dumps({"declared": declared, "modules": modules}))


def entry_points(pyproject: str) -> dict[str, str]:
    """The extensions of the Vessel that a project offers: their modules, by name."""
    try:
        return dict(tomllib.loads(pyproject)["project"]["entry-points"][GROUP])
    except (ValueError, KeyError, TypeError):
        return {}
