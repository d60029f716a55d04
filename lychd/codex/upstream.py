"""The tables that say where updates come from."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field
from pydantic import model_validator as rule

from lychd.codex.values import Command, Table, Text
from lychd_base.errors import LychdError
from lychd_crypt import signatures
from lychd_crypt.upstream import shown


def _public_key(text: str) -> str:
    if not signatures.is_key(text):
        raise ValueError("must hold public keys: SSH ones, one each, or armored OpenPGP blocks")
    return text


class Upstream(Table):
    url: Text | None = None
    branch: Text | None = None
    tags: Text | None = None
    # The keys themselves, not a path: no file that upstream or the body can write has a say.
    signers: list[Annotated[Text, AfterValidator(_public_key)]] = Field([], min_length=1)

    @rule(mode="after")
    def _follows_one_thing(self) -> Self:
        if self.url and bool(self.branch) == bool(self.tags):
            raise ValueError("needs either `branch` or `tags`")
        if self.signers and not self.url:
            raise ValueError("has `signers`, and so needs a `url`")
        return self


class Extension(Upstream):
    test: Command = "pytest"


def signers_in(path: Path) -> list[str]:
    """The keys in an allowed signers file, a `.pub` file or an armored OpenPGP export."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    keys = [key.strip() for key in re.findall(rf"(?m){signatures.OPENPGP}|^ *[^#\s].*", text)]
    if not keys or not all(map(signatures.is_key, keys)):
        raise LychdError(
            f"{path} is not a list of public keys.",
            "Give an allowed signers file, a .pub file, or the output of `gpg --export --armor`.",
        )
    return keys


def without_credentials(codex_text: str) -> str:
    """A Codex as a generation may keep it: with no password or token in an upstream's URL."""
    if not _with_credentials(tomllib.loads(codex_text)):
        return codex_text
    import tomlkit

    for table in _with_credentials(document := tomlkit.parse(codex_text)):
        table["url"] = shown(table["url"])
    return tomlkit.dumps(document)


def _with_credentials(settings: Mapping[str, Any]) -> list[Any]:
    tables = (settings.get("upstream", {}), *settings.get("extensions", {}).values())
    return [table for table in tables if (url := table.get("url")) and shown(url) != url]
