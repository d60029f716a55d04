"""The table of the resident Vessel."""

from lychd.codex.values import Secret, Table


class Vessel(Table):
    @property
    def secrets(self) -> dict[str, Secret]:
        return {}
