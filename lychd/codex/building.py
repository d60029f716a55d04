"""The tables of the Forge and the Tomb."""

from typing import Annotated

from pydantic import AfterValidator

from lychd.codex.values import Seconds, Table, Text, Url, Variables, place


class Forge(Table):
    python: Text | None = None
    indexes: list[Url] = []


class Tomb(Table):
    timeout: Seconds = 1800
    env: Variables = {}
    files: dict[Annotated[Text, AfterValidator(place)], str] = {}
