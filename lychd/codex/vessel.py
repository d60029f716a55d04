"""The table of the resident Vessel."""

import re
from contextlib import suppress
from datetime import datetime
from ipaddress import ip_address
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from lychd.codex.values import Name, Secret, Table, Text, matching

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = r"^\s*(\d{1,9}(?:\.\d+)?) ?([smhd])\s*$"
_TIME = r"((?:[01]?\d|2[0-3]):[0-5]\d|24:00)"


def _seconds(value: object) -> float:
    """A bare number is refused: three days must not turn out to be three seconds."""
    if not (match := re.fullmatch(_DURATION, str(value))):
        raise ValueError('must be a number with a unit, such as "90s", "15m", "6h" or "3d"')
    return float(match[1]) * _UNITS[match[2]]


def _minutes(window: str) -> tuple[int, int]:
    """When it opens and closes, from midnight."""
    if not (match := re.fullmatch(rf"{_TIME} ?- ?{_TIME}", window)):
        raise ValueError('must be two times of day, such as "22:00-04:30"')
    opens, closes = (int(time[:-3]) * 60 + int(time[-2:]) for time in match.groups())
    if opens in (closes, 24 * 60):
        raise ValueError("must open before 24:00, and close at another time")
    return opens, closes


def _window(text: str) -> str:
    _minutes(text)
    return text


def _zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError('must be a time zone that this host knows, such as "Europe/Berlin"')
    return name


def address(text: str) -> tuple[str, int]:
    """No other name than localhost: what a name stands for may change, or be unknown at boot."""
    host, _, port = text.rpartition(":")
    with suppress(ValueError):
        if 0 < int(port) < 1 << 16:
            return str(ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))), int(
                port
            )
    raise ValueError('must be an IP address and a port, such as "127.0.0.1:7437"')


def url_of(listen: str) -> str:
    host, port = address(listen)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _listen(text: str) -> str:
    address(text)
    return text


Duration = Annotated[
    float, BeforeValidator(_seconds), WithJsonSchema({"type": "string", "pattern": _DURATION})
]
Origin = Annotated[
    Text,
    AfterValidator(lambda text: text.rstrip("/")),
    matching(r"https?://[\w.:\[\]-]+", "a URL with no path, such as https://lychd.example.com"),
]


class Vessel(Table):
    poll: Duration = Field(3600, ge=1)
    min_age: Duration = 0
    window: Annotated[Text, AfterValidator(_window)] = "00:00-24:00"
    days: list[Day] = Field(list(get_args(Day)), min_length=1)
    timezone: Annotated[Text, AfterValidator(_zone)] | None = None
    ask_every: Duration = Field(600, ge=1)
    keep: int = Field(5, ge=1)
    notify: dict[Name, Secret] = {}
    listen: Annotated[Text, AfterValidator(_listen)] = "127.0.0.1:7437"
    public_url: Origin | None = None
    consent_wait: Duration = Field(0, le=3600)

    @property
    def url(self) -> str:
        """At which this host reaches `listen`."""
        return url_of(self.listen)

    @property
    def secrets(self) -> dict[str, Secret]:
        return {f"vessel.notify.{name}": secret for name, secret in self.notify.items()}

    def is_open(self, moment: datetime) -> bool:
        """By the clock on the wall. A window across midnight belongs to the day that opens it."""
        local = moment.astimezone(ZoneInfo(self.timezone) if self.timezone else None)
        minute, (opens, closes) = local.hour * 60 + local.minute, _minutes(self.window)
        today, yesterday = (get_args(Day)[local.weekday() - back] in self.days for back in (0, 1))
        if opens < closes:
            return today and opens <= minute < closes
        return (today and minute >= opens) or (yesterday and minute < closes)
