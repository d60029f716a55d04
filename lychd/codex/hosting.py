"""The tables that say how the host runs the body, and what the body relies on."""

from typing import Annotated, Self

from pydantic import AfterValidator
from pydantic import model_validator as rule

from lychd.codex.values import Address, Command, Seconds, Table, Text, matching

_UNIT = r"[A-Za-z0-9_][A-Za-z0-9:_.-]*(@[A-Za-z0-9:_.-]+)?"
Unit = Annotated[
    Text, matching(rf"{_UNIT}\.(service|socket|target|mount)", "a unit, such as redis.service")
]


def _has_a_port(address: str) -> str:
    if not 0 < int(address.rpartition(":")[2]) < 1 << 16:
        raise ValueError("must have a port from 1 to 65535")
    return address


class Host(Table):
    """Read by `lychd host install`."""

    name: (
        Annotated[Text, matching(r"[a-z0-9][a-z0-9_-]{0,24}", "at most 25 of a-z, 0-9, `-`, `_`")]
        | None
    ) = None
    user: Annotated[Text, matching(r"[A-Za-z_][A-Za-z0-9_-]{0,30}", "a user's name")] | None = None
    unit: (
        Annotated[Text, matching(rf"{_UNIT}\.service", "a service, such as notes.service")] | None
    ) = None
    after: list[Unit] = []


class Service(Table):
    address: Annotated[Address, AfterValidator(_has_a_port)] | None = None
    health: Command = ""
    timeout: Seconds = 10

    @rule(mode="after")
    def _can_be_checked(self) -> Self:
        if not (self.address or self.health):
            raise ValueError("needs `address` (HOST:PORT) or `health` (a URL or a command)")
        return self
