"""The table that describes the body's data."""

from typing import Annotated

from pydantic import AfterValidator

from lychd.codex.values import Seconds, Secret, Table, Text, Variable, place


def _database(url: str) -> str:
    if "://" not in url:
        raise ValueError("must be a URL such as sqlite:///app.db")
    place(url)
    return url


class Phylactery(Table):
    url: Annotated[Text, AfterValidator(_database)] | None = None
    env: Variable = "DATABASE_URL"
    migrate: Text | None = None
    downgrade: Text | None = None
    also: list[Annotated[Text, AfterValidator(place)]] = []
    timeout: Seconds = 3600

    @property
    def secrets(self) -> dict[str, Secret]:
        return {}

    @property
    def database(self) -> str | None:
        return place(self.url) if self.url else None

    @property
    def stores(self) -> list[str]:
        """All that is saved and restored together: relative to `data/`, or absolute."""
        return list(dict.fromkeys(filter(None, [self.database, *self.also])))
