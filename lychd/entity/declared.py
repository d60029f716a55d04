"""The TOML files that declare wards, ceremonies and the like: the Magus's, and a generation's."""

import json
import tomllib
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from lychd import codex
from lychd_base.errors import LychdError

T = TypeVar("T", bound=BaseModel)


def declared(home: Path, hosted: Path | None, kind: str) -> dict[str, str]:
    shipped = json.loads((hosted / "index.json").read_bytes())["declared"] if hosted else {}
    own = sorted((home / kind).glob("[!.]*.[tT][oO][mM][lL]"))
    return {f"{kind}/{path.name}": codex.read_text(path) for path in own} | {
        name: text for name, text in shipped.items() if PurePosixPath(name).parent.name == kind
    }


def parse(text: str, where: str, model: type[T]) -> T:
    """TOML text as a model. An error names `where` and each mistake."""
    try:
        return model.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise LychdError(f"{where} is not valid TOML: {error}.", "Correct that line.") from None
    except ValidationError as error:
        raise LychdError(f"{where} is wrong: {codex.problems(error)}.", "Correct it.") from None
