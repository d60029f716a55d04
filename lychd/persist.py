"""The links from a generation to `data/`, and the files that a body writes beside them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from lychd.body import Body
from lychd.codex import Codex
from lychd.home import Home
from lychd.host import account
from lychd_base import files
from lychd_base.errors import Unfit
from lychd_crypt.generation import Generation
from lychd_snapshots.copying import discard, put
from lychd_snapshots.survey import survey


def seed(generation: Generation, name: str) -> Path:
    """What the sources had at a linked path: the first content of a path that has none yet."""
    return generation.folder / "seeds" / name


def link(body: Body) -> None:
    for name in body.codex.linked:
        path = body.generation.src / name
        if not path.parent.resolve().is_relative_to(body.generation.src):
            raise Unfit(f"{name}, which the Codex persists, lies behind a link in the sources.")
        if path.exists() and not path.is_symlink():
            seed(body.generation, name).parent.mkdir(parents=True, exist_ok=True)
            path.rename(seed(body.generation, name))
        files.link(path, body.home.data / name)


def furnish(body: Body, data: Path, like: Sequence[Path] = ()) -> None:
    """Give each link something to lead to. In the Tomb, `like` is where the real ones may be."""
    codex = body.codex
    for name in dict.fromkeys([*codex.linked, *codex.phylactery.stores]):
        if name.startswith("/") or os.path.lexists(path := data / name):
            continue
        files.make_folder(path.parent)
        if seed(body.generation, name).exists():
            put(seed(body.generation, name), path, quiet=True)
        elif any((root / name).is_file() for root in like):
            if name not in codex.phylactery.stores:
                path.touch()
        elif any((root / name).is_dir() for root in like) or _is_meant_as_folder(codex, name):
            path.mkdir()


def _is_meant_as_folder(codex: Codex, name: str) -> bool:
    plain = "." not in Path(name).name and name != codex.phylactery.database
    return plain or f"{name}/" in codex.body.persist


def ungathered(body: Body, places: Mapping[str, Path]) -> dict[str, Path]:
    """Where these paths of `data/` really are, while the body runs: see `gather`."""
    written = {name: body.generation.src / name for name in places if name in body.codex.linked}
    return {**places, **{n: p for n, p in written.items() if p.exists() and not p.is_symlink()}}


def gather(body: Body, upcoming: Codex) -> None:
    """With the body stopped, bring to `data/` what belongs there and lies in the generation.

    A body that saves by renaming replaces the link with a file; and a path may be newly persisted.
    """
    account.refuse_links_out(body)  # its code has just run, and root is about to copy
    for name in dict.fromkeys([*body.codex.linked, *upcoming.linked]):
        written = body.generation.src / name
        gathered = written.with_name(f".{written.name}.lychd-gathered")
        if not written.is_symlink() and written.exists():
            if not _bring_in(body, name):
                continue
            files.remove(gathered)
            written.rename(gathered)  # in one step, so that no half-deleted folder is brought in
        if os.path.lexists(gathered):
            files.link(written, body.home.data / name)
            files.remove(gathered)


def _bring_in(body: Body, name: str) -> bool:
    """False if a newly persisted path has other contents in `data/` already, which stay."""
    written, live = body.generation.src / name, (body.home.data / name).resolve()
    if live.exists():
        if name not in body.codex.linked:
            return survey({name: written}) == survey({name: live})  # copied before a crash
        older = body.home.kept(body.generation.number) / f"replaced-{live.stat().st_mtime_ns}"
        if not (older / name).exists():
            put(live, older / name, salvage=True)
    discard(live)
    put(written, live)
    return True


def keep_strays(home: Home, generation: Generation) -> list[str]:
    """Copy out whatever was written inside a generation since it was sealed."""
    strays = [
        name
        for name in generation.strays()
        if not (generation.folder / name).resolve().is_relative_to(home.data.resolve())
    ]
    for name in strays:
        written, kept = generation.folder / name, home.kept(generation.number) / name
        if written.is_symlink():
            files.link(kept, Path(os.readlink(written)))
        elif written.exists():
            put(written, kept)
    return strays
