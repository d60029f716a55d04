"""What an expression can be known to be."""

from dataclasses import dataclass
from enum import Enum

from lychd.smith.api.modules import Module
from lychd.smith.api.scopes import Scope


@dataclass(frozen=True)
class Class:
    scope: Scope


@dataclass(frozen=True)
class Function:
    scope: Scope
    bound: bool = False  # its first parameter is given already


@dataclass(frozen=True)
class Instance:
    of: Class
    exact: bool = True  # not merely annotated so
    inherited: bool = False  # as `super()` sees it


class Unknown(Enum):
    VALUE = "it exists, and no more is known"
    MAYBE = "it may exist"
    MISSING = "it surely does not exist"


VALUE, MAYBE, MISSING = Unknown.VALUE, Unknown.MAYBE, Unknown.MISSING
Thing = Module | Class | Function | Instance | Unknown


def exists(thing: Thing) -> bool:
    return thing not in (MAYBE, MISSING)


def name_of(thing: Thing) -> str:
    if isinstance(thing, Instance):
        return thing.of.scope.name
    if isinstance(thing, Class | Function):
        return thing.scope.name
    return thing.name if isinstance(thing, Module) else ""
