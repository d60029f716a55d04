"""The Codex: the operator's configuration, `codex.toml`."""

import difflib
import re
import tomllib
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError
from pydantic import model_validator as rule

from lychd_base.errors import LychdError
from lychd_base.files import digest

CORE = "core"  # the body's own repository and test suite, beside those of its extensions
SIZE_LIMIT = 16 << 20


def _matching(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {what}")
        return text

    return AfterValidator(check)


def _place(text: str) -> str:
    """A path, or the path of a SQLite URL, in one spelling."""
    if match := re.fullmatch(r"sqlite(?:\+\w+)?:///([^?]+)(\?.*)?", text):
        text = match[1]
    elif "://" in text:
        raise ValueError("must be sqlite:///PATH; no other database is supported")
    path = PurePosixPath(text)
    if ".." in path.parts or not path.name or text.startswith(("~", ":memory:", "file:")):
        raise ValueError("must name a file or folder, without `..` or `~`")
    return str(path)


def _database(url: str) -> str:
    if "://" not in url:
        raise ValueError("must be a URL such as sqlite:///app.db")
    _place(url)
    return url


def _relative(text: str) -> str:
    if text.startswith("/"):
        raise ValueError("must be a path within the sources")
    return _place(text) + ("/" if text.endswith("/") else "")


def _requirement(text: str) -> str:
    from packaging.requirements import Requirement

    Requirement(text)
    return text


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


Text = Annotated[str, AfterValidator(str.strip), _matching(r"[^\0]*", "text")]
NAME = r"\w[\w.-]*"
Name = Annotated[str, _matching(NAME, "letters, digits, `.`, `-` or `_`")]
Variable = Annotated[str, _matching(r"[A-Za-z_]\w*", "the name of an environment variable")]
Variables = dict[Variable, Annotated[str, BeforeValidator(_as_text), _matching(r"[^\0]*", "text")]]
Requirements = list[Annotated[Text, AfterValidator(_requirement)]]
Inside = Annotated[Text, AfterValidator(_relative)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86400)]
Url = Annotated[Text, _matching(r"https?://\S+", "an http(s) URL")]
Address = Annotated[Text, _matching(r"\S*:\d{1,5}", "HOST:PORT")]


class Table(BaseModel, extra="forbid", frozen=True, defer_build=True):
    pass


class Upstream(Table):
    url: Text | None = None
    branch: Text | None = None
    tags: Text | None = None

    @rule(mode="after")
    def _follows_one_thing(self) -> Self:
        if self.url and bool(self.branch) == bool(self.tags):
            raise ValueError("needs either `branch` or `tags`")
        return self


class Extension(Upstream):
    test: Text = "pytest"


class Secret(Table):
    env: Variable | None = None
    file: Text | None = None

    @rule(mode="before")
    @classmethod
    def _is_a_reference(cls, value: object) -> object:
        if not isinstance(value, dict) or len(value) != 1:
            raise ValueError('must be a reference: { env = "NAME" } or { file = "PATH" }')
        return value


class Body(Table):
    run: Text | dict[Name, Text] = ""
    build: Text = ""
    health: Text = ""
    listen: Address | None = None
    test: Text = "pytest"
    test_services: list[Text] = []
    extras: list[Name] = []
    groups: list[Name] = []
    requires: Requirements = []
    requirements: list[Inside] | None = None
    test_extras: list[Name] | None = None
    test_groups: list[Name] | None = None
    test_requires: Requirements = []
    persist: list[Inside] = []
    probation: float = Field(5, ge=0, le=86400)
    start_timeout: Seconds = 60
    stop_timeout: Seconds = 30
    env: Variables = {}
    secrets: dict[Variable, Secret] = {}

    @property
    def processes(self) -> dict[str, str]:
        return self.run if isinstance(self.run, dict) else {"body": self.run} if self.run else {}


class Phylactery(Table):
    url: Annotated[Text, AfterValidator(_database)] | None = None
    env: Variable = "DATABASE_URL"
    migrate: Text | None = None
    downgrade: Text | None = None
    also: list[Annotated[Text, AfterValidator(_place)]] = []
    timeout: Seconds = 3600

    @property
    def database(self) -> str | None:
        return _place(self.url) if self.url else None

    @property
    def stores(self) -> list[str]:
        """All that is saved and restored together: relative to `data/`, or absolute."""
        return list(dict.fromkeys(filter(None, [self.database, *self.also])))


class Consent(Table):
    preauthorize: list[Literal["docs", "tests", "patch"]] = []
    patch_paths: list[Text] = []
    expires: date | None = None
    uses: int | None = Field(None, ge=0)


class Model(Table):
    api: Literal["openai", "anthropic"] = "openai"
    url: Url
    name: Text
    key: Secret | None = None


class Smith(Table):
    attempts: int = Field(3, ge=0)
    candidates: int = Field(2, ge=1, le=100)
    timeout: Seconds = 900
    tokens: int = Field(200_000, ge=1)
    model: Model | None = None


class Forge(Table):
    python: Text | None = None
    indexes: list[Url] = []


class Tomb(Table):
    timeout: Seconds = 1800
    env: Variables = {}
    files: dict[Annotated[Text, AfterValidator(_place)], str] = {}


class Codex(Table):
    format: Literal[1] = 1
    upstream: Upstream
    body: Body = Body()
    phylactery: Phylactery = Phylactery()
    consent: Consent = Consent()
    smith: Smith = Smith()
    forge: Forge = Forge()
    tomb: Tomb = Tomb()
    extensions: dict[Name, Extension] = {}
    known_failures: dict[str, list[str]] = {}

    @rule(mode="after")
    def _is_complete(self) -> Self:
        if not self.upstream.url:
            raise ValueError("[upstream] needs a `url`")
        if CORE in self.extensions:
            raise ValueError(f"an extension cannot be called {CORE!r}")
        return self

    @property
    def repositories(self) -> dict[str, Upstream]:
        return {CORE: self.upstream, **self.extensions}

    @property
    def own_secrets(self) -> dict[str, Secret]:
        """The Vessel's, which the body does not get."""
        key = self.smith.model and self.smith.model.key
        return {"smith.model.key": key} if key else {}

    @property
    def secrets(self) -> dict[str, Secret]:
        return self.body.secrets | self.own_secrets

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
        return digest(_ordered(shaping), self.linked, self.forge.python)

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
            raise LychdError(f"{path} is over the limit of {SIZE_LIMIT >> 20} MiB for a Codex.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LychdError(f"Could not read the Codex {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise LychdError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def tables(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise LychdError(f"{path} is not valid TOML: {error}.", "Correct that line.") from None


def parse(text: str, path: Path) -> Codex:
    return validate(tables(text, path), path)


def validate(settings: dict[str, Any], path: Path) -> Codex:
    try:
        return Codex.model_validate(settings)
    except ValidationError as error:
        problems = dict(map(_problem, error.errors()))
        raise LychdError(
            f"The Codex {path} is wrong: {'; '.join(problems.values())}.",
            "Correct it and retry. Nothing was changed.",
        ) from None


def _problem(error: Any) -> tuple[str, str]:
    """Name a mistake without quoting its value, which may be a secret in the wrong place."""
    steps = [step for step in error["loc"] if isinstance(step, str) and "[" not in step]
    where = ".".join(steps)
    if error["type"] == "extra_forbidden":
        keys = {key for table in Table.__subclasses__() for key in table.model_fields} - {steps[-1]}
        near = difflib.get_close_matches(steps[-1], keys, 1, 0.65)
        return where, f"unknown key `{where}`" + (f" (did you mean `{near[0]}`?)" if near else "")
    message = re.sub("^(Value error,|Input) ", "", error["msg"]).splitlines()[0]
    message = "is missing" if error["type"] == "missing" else message
    return where, f"`{where}` {message}" if where else message
