"""What every question to the model has: the answers refused so far, and commit messages."""

from dataclasses import dataclass, field
from typing import Any

from lychd.candidate import Update
from lychd.records import BY_MODEL
from lychd.smith.model import Answer, Model

COMMITS_SENT = 20


@dataclass
class Dialogue:
    """One shadow's line of attempts. Each question tells why the earlier answers were refused."""

    model: Model
    refused: list[dict[str, Any]] = field(default_factory=list)
    answers: list[dict[str, Any]] = field(default_factory=list)  # of this attempt
    questions: int = 0

    @property
    def method(self) -> str:
        return f"{BY_MODEL} {self.model.endpoint.name}"

    def ask(self, instructions: str, question: dict[str, Any], shape: type[Answer]) -> Answer:
        self.questions += 1
        answer = self.model.ask(instructions, question | {"refused": self.refused}, shape)
        self.answers.append(answer.model_dump())
        return answer

    def refuse(self, why: str) -> None:
        self.refused.append({"answers": self.answers, "reason": why})
        self.answers = []


def commit_messages(update: Update, name: str, old: str, new: str, *paths: str) -> list[str]:
    messages = update.vessel.home.dream(name).messages(old, new, COMMITS_SENT, paths)
    return [message[:1000] for message in messages]
