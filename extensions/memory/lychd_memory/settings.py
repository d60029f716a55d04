"""[entity.settings.memory] in the Codex."""

from typing import Annotated

from pydantic import Field

from lychd.api import Table

NAME = "memory"
TOP_LIMIT = 100  # words, whatever the Codex or a call asks for


class Settings(Table):
    budget_words: Annotated[int, Field(ge=0, le=100_000)] = 200  # of episodes, in one call
    top_words: Annotated[int, Field(ge=0, le=TOP_LIMIT)] = 40
