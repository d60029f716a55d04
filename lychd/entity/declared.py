"""The TOML files that declare wards, ceremonies and the like: the Magus's, and a generation's."""

import json
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from lychd import codex
from lychd_base.errors import LychdError

T = TypeVar("T", bound=BaseModel)


Unreadable = Callable[[str, LychdError], None]


def declared(
    home: Path, hosted: Path | None, kind: str, unreadable: Unreadable | None = None
) -> dict[str, str]:
    shipped = json.loads((hosted / "index.json").read_bytes())["declared"] if hosted else {}
    own = {}
    for path in sorted((home / kind).glob("[!.]*.[tT][oO][mM][lL]")):
        try:
            own[f"{kind}/{path.name}"] = codex.read_text(path)
        except LychdError as error:
            if not unreadable:
                raise
            unreadable(f"{kind}/{path.name}", error)
    return own | {
        name: text for name, text in shipped.items() if PurePosixPath(name).parent.name == kind
    }


def parse(text: str, where: str, model: type[T]) -> T:
    """TOML text as a model. An error names `where` and each mistake."""
    try:
        return model.model_validate(codex.tables(text, Path(where)))
    except LychdError as error:  # the hint may name the cause, and callers list only messages
        raise LychdError(f"{error.message} {error.hint}") from None
    except ValidationError as error:
        raise LychdError(f"{where} is wrong: {codex.problems(error)}.", "Correct it.") from None
