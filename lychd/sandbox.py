"""Run a job in the Tomb, on the back end that the Codex names."""

from lychd.codex import Codex
from lychd_tomb import bubblewrap
from lychd_tomb.job import Ended, Job


def run(codex: Codex, job: Job) -> Ended:
    return bubblewrap.run(job)
