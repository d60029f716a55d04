"""The names and labels of a home's container images, and which of them are still needed."""

from contextlib import suppress
from pathlib import Path

from lychd.body import Body
from lychd.home import Home
from lychd_base import files

# Where an image has its generation. With no number in the path, generations can share layers.
PLACE = Path("/lychd-generation")
HOME, KEY, PACKAGES = "lychd.home", "lychd.key", "lychd.packages"  # labels


def owner(home: Home) -> str:
    return files.digest(str(home.root))[:12]


def repository(home: Home) -> str:
    return f"localhost/lychd-{owner(home)}"


def name(home: Home, tag: int | str) -> str:
    """A generation's image is tagged with its number, and only once it has passed its check."""
    return f"{repository(home)}:{tag}"


def labels(body: Body) -> dict[str, str]:
    generation, forge = body.generation, body.codex.forge
    lock = f"sha256:{files.file_digest(generation.lockfile)}"
    sealed = [files.file_digest(generation.folder / n) for n in ("manifest.json", "seal.json")]
    found = {
        HOME: owner(body.home),
        # The number alone will not do: that of a candidate which never ran is used again.
        KEY: files.digest(sealed, lock, forge.base, forge.containerfile),
        "lychd.generation": str(generation.number),
        "lychd.lock": lock,
    }
    for repo, source in generation.manifest.sources.items():
        found |= {f"lychd.commit.{repo}": source.tip, f"lychd.upstream.{repo}": source.base}
    return found


def prune(home: Home) -> list[str]:
    """Remove the images of generations that are gone, and name them. The caller holds the lock."""
    kept = [generation for generation in home.generations() if generation.is_sealed()]
    codices = [home.codex(), *(Body.of(home, generation.number).codex for generation in kept)]
    if not (using := next((codex for codex in codices if codex.forge.container), None)):
        return []
    from docker.errors import APIError

    from lychd_tomb import engine

    needed = {name(home, generation.number) for generation in kept}
    removed = []
    with engine.connect(using.forge.engine) as client:
        found = client.images(filters={"label": f"{HOME}={owner(home)}"})
        for image in found:
            if needed.intersection(image["RepoTags"] or []):
                needed.add(image["Labels"].get(PACKAGES))
        for image in sorted(found, key=lambda image: PACKAGES not in image["Labels"]):
            for tag in image["RepoTags"] or [image["Id"]]:
                # A name that the operator gave it keeps it, and so does a container that uses it.
                if tag not in needed and tag.startswith((f"{repository(home)}:", "sha256:")):
                    with suppress(APIError):
                        client.remove_image(tag)
                        removed.append(tag)
    return removed
