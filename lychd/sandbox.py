"""Run a job in the Tomb, on the back end that the Codex names."""

from lychd.codex import Codex
from lychd_tomb import bubblewrap
from lychd_tomb.job import Ended, Job


def run(codex: Codex, job: Job) -> Ended:
    if codex.tomb.backend == "bubblewrap":
        return bubblewrap.run(job)
    from lychd_tomb import container  # slow to import

    return container.run(job, codex.tomb.engine)
