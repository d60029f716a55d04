"""The Codex: the operator's configuration, `codex.toml`."""

import difflib
import re
import tomllib
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError
from pydantic import model_validator as rule

from lychd.codex import pasted
from lychd.codex.body import Body
from lychd.codex.building import Forge, Tomb
from lychd.codex.entity import DEFAULT, ChatModel, Entity, Named
from lychd.codex.hosting import Host, Service
from lychd.codex.phylactery import Phylactery
from lychd.codex.smith import Smith
from lychd.codex.upstream import Extension, Upstream
from lychd.codex.values import Name, Secret, Table, Text
from lychd.codex.vessel import Vessel
from lychd_base import formats
from lychd_base.errors import LychdError
from lychd_base.files import digest

CORE = "core"  # the body's own repository and test suite, beside those of its extensions
SIZE_LIMIT = 16 << 20
T = TypeVar("T", bound=Table)


class Consent(Table):
    preauthorize: list[Literal["docs", "tests", "patch"]] = []
    patch_paths: list[Text] = []
    expires: date | None = None
    uses: int | None = Field(None, ge=0)


class Resident(Table):
    """The tables that need no body."""

    format: Literal[1] = 1
    vessel: Vessel = Vessel()
    entity: Entity = Entity()
    entities: dict[Name, Named] = {}

    @property
    def names(self) -> list[str]:
        """Of the entities."""
        return [*self.entities] or [DEFAULT]

    @property
    def enabled(self) -> list[str]:
        """The Vessel's extensions. Those that make an entity bring the continuity check along."""
        listed = self.entity.enable
        along = ["continuity"] if {"scaffold", "tracker", "memory"} & {*listed} else []
        return [*dict.fromkeys([*listed, *along])]

    def model_of(self, entity: str) -> ChatModel:
        if model := self.entities.get(entity, Named()).model or self.entity.model:
            return model
        raise LychdError(
            f"The Codex names no model for {entity}.", "Set `url` and `name` under [entity.model]."
        )

    @property
    def own_secrets(self) -> dict[str, Secret]:
        """The Vessel's, which the body does not get."""
        found = {"entity.model.key": self.entity.model and self.entity.model.key}
        for name, entity in self.entities.items():
            found[f"entities.{name}.token"] = entity.token
            found[f"entities.{name}.model.key"] = entity.model and entity.model.key
        return self.vessel.secrets | {name: secret for name, secret in found.items() if secret}


class Codex(Resident):
    upstream: Upstream
    body: Body = Body()
    phylactery: Phylactery = Phylactery()
    consent: Consent = Consent()
    smith: Smith = Smith()
    forge: Forge = Forge()
    tomb: Tomb = Tomb()
    host: Host = Host()
    services: dict[Name, Service] = {}
    extensions: dict[Name, Extension] = {}
    known_failures: dict[str, list[str]] = {}

    @rule(mode="after")
    def _is_complete(self) -> Self:
        if not self.upstream.url:
            raise ValueError("[upstream] needs a `url`")
        if CORE in self.extensions:
            raise ValueError(f"an extension cannot be called {CORE!r}")
        if self.forge.container and self.host.unit:
            raise ValueError("[forge] `container` does not go with [host] `unit`: remove one")
        return self

    @property
    def repositories(self) -> dict[str, Upstream]:
        return {CORE: self.upstream, **self.extensions}

    @property
    def own_secrets(self) -> dict[str, Secret]:
        key = self.smith.model and self.smith.model.key
        return super().own_secrets | ({"smith.model.key": key} if key else {})

    @property
    def secrets(self) -> dict[str, Secret]:
        return self.body.secrets | self.phylactery.secrets | self.own_secrets

    @property
    def linked(self) -> list[str]:
        """Paths that live in `data/` and are linked into each generation; outermost only."""
        paths = {PurePosixPath(name) for name in (*self.body.persist, *self.phylactery.stores)}
        inside = {path for path in paths if not path.is_absolute()}
        return sorted(str(path) for path in inside if not inside.intersection(path.parents))

    @property
    def digest(self) -> str:
        """Of the settings, so that comments and layout do not count."""
        return digest(_ordered(self.model_dump(exclude_defaults=True)))

    @property
    def build_digest(self) -> str:
        """Of the settings that only a new generation can take up."""
        keys = "build extras groups requires requirements test_extras test_groups test_requires"
        shaping = self.body.model_dump(include=set(keys.split()), exclude_defaults=True)
        # `engine` only says where images are built, not what they hold.
        image = self.forge.model_dump(
            exclude={"python", "indexes", "engine"}, exclude_defaults=True
        )
        return digest(_ordered(shaping), self.linked, self.forge.python, *sorted(image.items()))

    @property
    def run_digest(self) -> str:
        """Of the settings with which the body runs."""
        tables = self.model_dump(include={"body", "phylactery"}, exclude_defaults=True)
        for key in ("test", "test_services", "probation", "start_timeout", "stop_timeout"):
            tables.get("body", {}).pop(key, None)
        return digest(_ordered({name: table for name, table in tables.items() if table}))


def _ordered(value: object) -> object:
    return sorted((k, _ordered(v)) for k, v in value.items()) if isinstance(value, dict) else value


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise LychdError(f"{path} is over the limit of {SIZE_LIMIT >> 20} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LychdError(f"Could not read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise LychdError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def tables(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = pasted.culprit(text, str(error)) or "Correct that line."
        raise LychdError(f"{path} is not valid TOML: {error}.", hint) from None


def parse(text: str, path: Path) -> Codex:
    return validate(tables(text, path), path)


def validate(settings: dict[str, Any], path: Path) -> Codex:
    return _validated(Codex, settings, path)


def resident(path: Path) -> Resident:
    """An entity needs no body, and its commands not even a Codex."""
    settings = tables(read_text(path), path) if path.exists() else {}
    of_the_body = Codex.model_fields.keys() - Resident.model_fields.keys()
    return _validated(Resident, {k: v for k, v in settings.items() if k not in of_the_body}, path)


def _validated(model: type[T], settings: dict[str, Any], path: Path) -> T:
    formats.require_known(path, settings, 1)
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise LychdError(
            f"The Codex {path} is wrong: {problems(error)}.",
            "Correct it and retry. Nothing was changed.",
        ) from None


def problems(error: ValidationError) -> str:
    return "; ".join(dict(map(_problem, error.errors())).values())


def _problem(error: Any) -> tuple[str, str]:
    """Name a mistake without quoting its value, which may be a secret in the wrong place."""
    steps = [step for step in error["loc"] if isinstance(step, str) and "[" not in step]
    where = ".".join(steps)
    if error["type"] == "extra_forbidden":
        known: list[type[Table]] = [*Table.__subclasses__(), Codex]
        keys = {key for table in known for key in table.model_fields} - {steps[-1]}
        near = difflib.get_close_matches(steps[-1], keys, 1, 0.65)
        return where, f"unknown key `{where}`" + (f" (did you mean `{near[0]}`?)" if near else "")
    message = re.sub("^(Value error,|Input) ", "", error["msg"]).splitlines()[0]
    message = "is missing" if error["type"] == "missing" else message
    return where, f"`{where}` {message}" if where else message
