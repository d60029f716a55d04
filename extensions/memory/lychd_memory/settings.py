"""[entity.settings.memory] in the Codex."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from lychd.api import Table

NAME = "memory"
TOP_LIMIT = 100  # words, whatever the Codex or a call asks for


def _without_password(url: str) -> str:
    if not re.match(r"postgres(ql)?://", url) or re.search(r"//[^@]*:[^@]*@|password=", url):
        raise ValueError("must be postgresql://USER@HOST/DATABASE, with the password in ~/.pgpass")
    return url


class Settings(Table):
    budget_words: Annotated[int, Field(ge=0, le=100_000)] = 200  # of episodes, in one call
    top_words: Annotated[int, Field(ge=0, le=TOP_LIMIT)] = 40
    postgres: Annotated[str, AfterValidator(_without_password)] | None = None
