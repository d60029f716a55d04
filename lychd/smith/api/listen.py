"""Catch the deprecation warnings of a job in the Tomb."""

from dataclasses import dataclass
from pathlib import Path

from lychd.smith.api.records import Caught
from lychd_tomb import returns
from lychd_tomb.job import INSIDE

WARNINGS_KEPT = 2000
MESSAGE_KEPT = 1000


@dataclass(frozen=True)
class _Line:
    message: str
    stack: list[tuple[str, int]]  # innermost first


def listening(report: Path) -> dict[str, str]:
    """Variables that make each Python of a job append its deprecation warnings to `report`."""
    return {"PYTHONPATH": str(INSIDE / "listener"), "LYCHD_WARNINGS": str(report)}


def read_caught(report: Path, folder_in_tomb: Path) -> list[Caught]:
    caught = []
    for warning in returns.read_lines(report, _Line):
        within = (
            (str(path.relative_to(folder_in_tomb)), line)
            for file, line in warning.stack
            if (path := Path(file)).is_relative_to(folder_in_tomb) and ".." not in path.parts
        )
        caught.append(Caught(*next(within, ("", 0)), warning.message[:MESSAGE_KEPT]))
    return list(dict.fromkeys(caught))[:WARNINGS_KEPT]
