"""Run a job in the Tomb, on the back end that the Codex names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from lychd.codex import Codex
from lychd.codex.building import Tomb
from lychd_crypt.generation import Generation
from lychd_tomb import bubblewrap
from lychd_tomb.job import Ended, Job


@dataclass(frozen=True)
class Image:
    """A container image, which stands in for the host's system, Python and generation."""

    id: str
    python: Path
    variables: Mapping[str, str]
    generation: Generation


class _TombOfImage(Tomb):
    image: Image


def within(codex: Codex, image: Image) -> Codex:
    """Settings under which the jobs of a generation run in its image."""
    tomb = _TombOfImage.model_construct(**dict(codex.tomb), image=image)
    return codex.model_copy(update={"tomb": tomb})


def run(codex: Codex, job: Job) -> Ended:
    tomb, image = codex.tomb, None
    job, socket = replace(job, memory=tomb.memory), tomb.engine
    # Other jobs, such as a database server beside the body, still need the host's programs.
    if isinstance(tomb, _TombOfImage) and tomb.image.generation.env in _targets(job):
        job, image, socket = _moved_into(tomb.image, job), tomb.image.id, codex.forge.engine
    elif tomb.backend == "bubblewrap":
        return bubblewrap.run(job)
    from lychd_tomb import container  # slow to import

    return container.run(job, socket, image)


def _targets(job: Job) -> list[Path]:
    return [mount.target for mount in job.mounts]


def _moved_into(image: Image, job: Job) -> Job:
    return replace(
        job,
        python=image.python,
        argv=[image.python if str(word) == str(job.python) else word for word in job.argv],
        mounts=[m for m in job.mounts if not m.target.is_relative_to(image.generation.folder)],
        env={**image.variables, **job.env},
    )
