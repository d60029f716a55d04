"""The kinds of value that the tables of the Codex are made of."""

import re
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field
from pydantic import model_validator as rule

from lychd.codex.pasted import with_plain_spaces


def matching(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {what}")
        return text

    return AfterValidator(check)


def place(text: str) -> str:
    """A path, or the path of a SQLite URL, in one spelling."""
    if match := re.fullmatch(r"sqlite(?:\+\w+)?:///([^?]+)(\?.*)?", text):
        text = match[1]
    elif "://" in text:
        raise ValueError("must be sqlite:///PATH; no other database is supported")
    path = PurePosixPath(text)
    if ".." in path.parts or not path.name or text.startswith(("~", ":memory:", "file:")):
        raise ValueError("must name a file or folder, without `..` or `~`")
    return str(path)


def _relative(text: str) -> str:
    if text.startswith("/"):
        raise ValueError("must be a path within the sources")
    return place(text) + ("/" if text.endswith("/") else "")


def _requirement(text: str) -> str:
    from packaging.requirements import Requirement

    Requirement(text)
    return text


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


def _stripped(text: str) -> str:
    return text.strip()  # pydantic is slow to read the signature of `str.strip` itself


Text = Annotated[str, AfterValidator(_stripped), matching(r"[^\0]*", "text")]
Command = Annotated[Text, AfterValidator(with_plain_spaces)]
NAME = r"\w[\w.-]*"
Name = Annotated[str, matching(NAME, "letters, digits, `.`, `-` or `_`")]
Variable = Annotated[str, matching(r"[A-Za-z_]\w*", "the name of an environment variable")]
Variables = dict[
    Variable,
    Annotated[str, BeforeValidator(_as_text, str | float | bool), matching(r"[^\0]*", "text")],
]
Requirements = list[Annotated[Text, AfterValidator(_requirement)]]
Inside = Annotated[Text, AfterValidator(_relative)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86400)]
Url = Annotated[Text, matching(r"https?://\S+", "an http(s) URL")]
Address = Annotated[Text, matching(r"\S*:\d{1,5}", "HOST:PORT")]


class Table(BaseModel, extra="forbid", frozen=True, defer_build=True):
    pass


class Secret(Table):
    env: Variable | None = None
    file: Text | None = None

    @rule(mode="before")
    @classmethod
    def _is_a_reference(cls, value: object) -> object:
        if not isinstance(value, dict) or len(value) != 1:
            raise ValueError('must be a reference: { env = "NAME" } or { file = "PATH" }')
        return value
