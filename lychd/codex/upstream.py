"""The tables that say where updates come from."""

from typing import Self

from pydantic import model_validator as rule

from lychd.codex.values import Table, Text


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
