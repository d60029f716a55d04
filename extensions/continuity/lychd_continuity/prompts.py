"""The battery's prompts: each generation builds its own, and the Vessel trusts none of them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from lychd.api import Context, LychdError

Body = dict[str, Any]
LONGEST = 256 << 10  # characters of one request
# Retrieval needs the sentence model, and the Tomb has none. The top store is still in the prompt.
_OPTIONS = {"retrieval": "minimal"}
Factor = Annotated[float, Field(ge=-2, le=2)] | None


def build(context: Context, questions: Mapping[str, Sequence[str]]) -> dict[str, list[Body]]:
    """Both are by entity. Earlier generations ask this too, so its form must stay."""
    return {
        entity: [
            context.prompt(
                entity, [{"role": "user", "content": text}], thread=context.name, options=_OPTIONS
            ).body
            for text in texts
        ]
        for entity, texts in questions.items()
    }


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


class _Part(BaseModel):
    """Text alone: the model's server would fetch an image from wherever the candidate said."""

    type: Literal["text"]
    text: str


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Part]
    name: str | None = None


class _Request(BaseModel):
    """All that may reach the model."""

    messages: Annotated[list[_Message], Field(min_length=1, max_length=200)]
    temperature: Factor = None
    top_p: Factor = None
    frequency_penalty: Factor = None
    presence_penalty: Factor = None
    stop: str | Annotated[list[str], Field(max_length=4)] | None = None


def fit_to_send(bodies: Any, count: int, whose: str) -> list[Body]:
    if not isinstance(bodies, list) or len(bodies) != count:
        raise LychdError(f"{whose} did not give a prompt for each question.")
    if any(len(json.dumps(body, ensure_ascii=False)) > LONGEST for body in bodies):
        raise LychdError(f"{whose} gave a prompt of over {LONGEST:,} characters.")
    try:
        return [_Request.model_validate(one).model_dump(exclude_none=True) for one in bodies]
    except ValidationError:
        raise LychdError(f"{whose} gave a prompt that is no chat request in plain text.") from None


def unsent_changes(before: Sequence[Body], after: Sequence[Body]) -> list[str]:
    """The fields that differ and that the model does not get, such as `tools`."""
    return sorted(
        {
            key[:40]
            for old, new in zip(before, after, strict=True)
            for key in (old.keys() | new.keys()) - _Request.model_fields.keys()
            if old.get(key) != new.get(key)
        }
    )
