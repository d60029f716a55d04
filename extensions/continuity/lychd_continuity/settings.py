"""[entity.settings.continuity] in the Codex."""

from typing import Annotated, Literal

from pydantic import Field

from lychd.api import Table


class Settings(Table):
    check: bool = True
    on_loss: Literal["consent", "reject"] = "consent"  # and where the check could not run
    runs: Annotated[int, Field(ge=2, le=20)] = 2  # answers to each question, on each side
    max_tokens: Annotated[int, Field(ge=8, le=20_000)] = 80  # of one answer
    at_once: Annotated[int, Field(ge=1, le=100)] = 4  # calls of the model, in the check
    timeout: Annotated[float, Field(gt=0, le=3600)] = 300  # seconds, for one answer
