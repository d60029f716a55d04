"""One line of the benchmark's table."""

from dataclasses import dataclass

HEAD = "| What | LychD | Beside | Ratio | Target |\n| --- | --- | --- | --- | --- |"


@dataclass(frozen=True)
class Row:
    what: str
    ours: float
    peer: str
    theirs: float
    target: float | None  # the highest ratio that meets it
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.ours / self.theirs
        target = "" if self.target is None else f"{self.target:.2g}"
        if self.target is not None and ratio > self.target:
            target += ": **missed**"
        ours, theirs = (f"{value:.3g} {self.unit}" for value in (self.ours, self.theirs))
        return f"| {self.what} | {ours} | {self.peer}, {theirs} | {ratio:.2f} | {target} |"
