"""The ways in which the body's processes can run differ in this alone."""

from typing import Protocol

from lychd.body import Body
from lychd.reactor.warm import Waiting


class Runner(Protocol):
    """Each process appends its output to `live.log_file`, and the first gets the held socket."""

    def adopt(self, body: Body) -> bool:
        """Take over the processes that an earlier Reactor started, if they all still run."""

    def hold(self, address: str | None) -> None:
        """Listen there, and nowhere else, whether or not the body runs."""

    def start_ahead(self, body: Body) -> list[Waiting]:
        """Do now what can be done for `start`. The caller closes these, used or not."""

    def start(self, body: Body) -> None:
        """Start every process, without waiting for its health."""

    def stop(self, body: Body) -> None:
        """Return once every process is seen to be gone, and nothing will bring one back."""

    def died(self) -> str | None:
        """How a process ended, if one has since it was started or last tended."""

    def tend(self, body: Body) -> float | None:
        """See that what has died comes back. Returns how soon to be called again, at the latest."""
