"""What a ceremony's file may say."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from lychd.api import Duration, Name, Table, Text, parse
from lychd_ceremonies.values import GIVEN, Conditions, named_in

BEFORE, AFTER = "before-update", "after-rebirth"  # the two that can be refused
EVENTS = ("waking", "sleep", BEFORE, AFTER, "after-rollback", "cycle-ended")

_KEYS = {  # of each kind of step
    "ask": {"expect", "kind", "max_tokens"},
    "write": {"text", "reason", "append", "consent"},
    "confirm": {"detail"},
    "call": {"arguments"},
}


def _event(name: str) -> str:
    if name not in EVENTS and "." not in name:
        raise ValueError(f"must be one of {', '.join(EVENTS)}, or an extension's EXTENSION.EVENT")
    return name


def _cron(text: str) -> str:
    try:
        CronSim(text, datetime.now())
    except CronSimError as error:
        raise ValueError(f'must be a cron schedule, such as "0 3 * * *" ({error})') from None
    return " ".join(text.split())


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('must be a time zone, such as "Europe/Berlin"') from None
    return name


Zone = Annotated[Text, AfterValidator(_zone)]
Limit = Annotated[Duration, Field(gt=0, le=366 * 86400)]
_Several = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class Step(Table, frozen=True):
    name: Name | None = None  # under which later steps find its result
    when: Conditions = Field({})
    unless: Conditions = Field({})
    timeout: Limit | None = None

    ask: Text = ""
    expect: Text = ""
    kind: Literal["ceremony", "reflection"] = "ceremony"
    max_tokens: int = Field(2048, ge=1)

    write: Text = ""
    text: Text = ""
    reason: Text = ""
    append: bool = False
    consent: bool = False

    confirm: Text = ""
    detail: Text = ""

    call: Text = ""
    arguments: dict[str, JsonValue] = Field({})

    @property
    def does(self) -> str:
        return next(kind for kind in _KEYS if getattr(self, kind))

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in _KEYS) != 1:
            raise ValueError("must each have exactly one of `ask`, `write`, `confirm` and `call`")
        for kind, keys in _KEYS.items():
            if kind != self.does and (stray := keys & self.model_fields_set):
                raise ValueError(f"with `{self.does}` cannot have `{min(stray)}`")
        if self.write and "text" not in self.model_fields_set:
            raise ValueError("with `write` must have `text`")
        if self.call and ("." not in self.call or named_in(self.call)):
            raise ValueError("with `call` must name EXTENSION.ACTION")
        return self


class Ceremony(Table, frozen=True):
    description: Text = ""
    on: Annotated[list[Annotated[Name, AfterValidator(_event)]], _Several] = Field([])
    schedule: Annotated[Text, AfterValidator(_cron)] | None = None
    timezone: Zone | None = None
    missed: Literal["once", "skip", "all"] = "once"
    failure: Literal["warn", "block"] = "warn"
    timeout: Limit = 300  # of a step
    wait: Limit = 7 * 86400  # for the Magus
    entities: Annotated[list[Name], _Several] = Field([])
    values: dict[Name, JsonValue] = Field({})
    when: Conditions = Field({})
    unless: Conditions = Field({})
    steps: list[Step] = Field(min_length=1, max_length=100)

    def name_of(self, index: int) -> str:
        return self.steps[index].name or str(index + 1)

    def why_it_cannot_block(self) -> str:
        if not {BEFORE, AFTER} & {*self.on}:
            return f"only a ceremony on {BEFORE} or {AFTER} can block"
        if AFTER in self.on and any(step.confirm or step.consent for step in self.steps):
            return f"a ceremony that blocks {AFTER} cannot wait for the Magus"
        return ""

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if self.failure == "block" and (why := self.why_it_cannot_block()):
            raise ValueError(why)
        known = {*GIVEN, *self.values}
        _check_known("its conditions use", {*self.when, *self.unless}, known)
        for index, step in enumerate(self.steps):
            used = {*step.when, *step.unless, *named_in(step.model_dump(exclude_unset=True))}
            _check_known(f"step {index + 1} uses", used, known)
            if self.name_of(index) in known:
                raise ValueError(f"the name `{self.name_of(index)}` of step {index + 1} is taken")
            known.add(self.name_of(index))
        return self


def _check_known(who: str, used: set[Any], known: set[str]) -> None:
    if unknown := used - known:
        raise ValueError(
            f"{who} `{min(unknown)}`, which is not an earlier step, nor under `values`, nor one "
            f"of {', '.join(GIVEN)}"
        )


@lru_cache(256)  # every tick reads them all
def read(text: str, where: str) -> Ceremony:
    return parse(text, where, Ceremony)
