"""The table that describes the body's data."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator
from pydantic import model_validator as rule

from lychd.codex.values import Command, Seconds, Secret, Table, Text, Variable, matching, place
from lychd_snapshots.postgres import address
from lychd_snapshots.postgres.address import Address


def _database(url: str) -> str:
    if address.is_url(url):
        address.parse(url)
    elif url.startswith("sqlite") and "://" in url:
        place(url)
    else:
        raise ValueError(
            "must be a URL such as sqlite:///app.db or postgresql://USER@HOST/DATABASE; "
            "no other database is supported"
        )
    return url


class Phylactery(Table):
    url: Annotated[Text, AfterValidator(_database)] | None = None
    env: Variable = "DATABASE_URL"
    migrate: Command | None = None
    downgrade: Command | None = None
    also: list[Annotated[Text, AfterValidator(place)]] = []
    timeout: Seconds = 3600
    password: Secret | None = None
    programs: Annotated[Text, matching("/.*", "an absolute path")] | None = None
    own_clients: list[Text] = []

    @rule(mode="after")
    def _fits_its_database(self) -> Self:
        if not self.address and (self.password or self.programs or self.own_clients):
            raise ValueError(
                "has `password`, `programs` or `own_clients` but no postgresql:// `url`"
            )
        return self

    @property
    def secrets(self) -> dict[str, Secret]:
        return {"phylactery.password": self.password} if self.password else {}

    @property
    def address(self) -> Address | None:
        """Of the database, if it is on a PostgreSQL server."""
        return address.parse(self.url) if self.url and address.is_url(self.url) else None

    @property
    def program_folder(self) -> Path | None:
        return Path(self.programs).resolve() if self.programs else None

    @property
    def database(self) -> str | None:
        """Its name as a store."""
        return str(self.address or place(self.url)) if self.url else None

    @property
    def stores(self) -> list[str]:
        """The paths that are saved and restored together: relative to `data/`, or absolute."""
        file = None if self.address else self.database
        return list(dict.fromkeys(filter(None, [file, *self.also])))
