"""A ward's file at one time. Several versions of one file can be in force together."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from lychd.api import Effect, LychdError, parse
from lychd_wards.ward import Ruling, Used, Ward, decision


@dataclass(frozen=True)
class Version:
    key: str
    name: str
    text: str
    ward: Ward | None
    mistake: str  # why there is no `ward`


@lru_cache(1024)
def read(name: str, text: str) -> Version:
    key = f"{name}@{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:24]}"
    try:
        return Version(key, name, text, _checked(name, parse(text, name, Ward)), "")
    except LychdError as error:
        return Version(key, name, text, None, error.message)


def _checked(name: str, ward: Ward) -> Ward:
    if not (ward.must_allow and (ward.must_deny or ward.must_ask)):
        raise LychdError(f"{name} needs a [[must_allow]], and a [[must_deny]] or [[must_ask]].")
    for label, expected, case in ward.examples():
        effect = case.effect(next(iter(ward.entities), ""))
        if (got := decision(ward.rulings(name, effect, case.usage))) != expected:
            raise LychdError(f"{name} fails its own example {label}: it decides {got}.")
    return ward


def read_all(texts: Mapping[str, str]) -> list[Version]:
    return [read(name, text) for name, text in texts.items()]


def sound(versions: Iterable[Version]) -> list[Version]:
    return [version for version in versions if version.ward]


def rulings(versions: Iterable[Version], effect: Effect, used: Used) -> list[Ruling]:
    """No ward can overrule another, so one more of them can only tighten."""
    found = []
    for version in versions:
        if version.ward:
            found += version.ward.rulings(version.name, effect, used)
        else:
            reason = "it is broken, and a failing ward denies. `lychd ward check` says why."
            found.append(Ruling("deny", version.name, "whole", reason))
    return found
