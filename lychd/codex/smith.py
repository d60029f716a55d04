"""The Smith's budgets and its model."""

from typing import Literal

from pydantic import Field

from lychd.codex.values import Seconds, Secret, Table, Text, Url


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
