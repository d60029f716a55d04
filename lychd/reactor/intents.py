"""All that can be asked of the Reactor. No intent carries a command or a path."""

from typing import Literal

from pydantic import BaseModel, PositiveInt


class Intent(BaseModel, extra="forbid", strict=True, defer_build=True):
    kind: Literal["INTENT_START", "INTENT_STOP", "INTENT_RESTART_VESSEL"]
    cycle: PositiveInt | None = None  # for a restart: the consented cycle whose switch it is
    fresh_codex: bool = False  # for a start: try the Codex as it is now


class Receipt(BaseModel, defer_build=True):
    error: str = ""
    hint: str = ""
