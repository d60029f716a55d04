"""Have the model resolve the conflicts that the rules declined."""

from pydantic import BaseModel

from lychd.candidate import Update
from lychd.smith import goalposts
from lychd.smith.conflict import Conflict, Declined
from lychd.smith.conflicts import Resolver
from lychd.smith.merge import Hunk, fault
from lychd.smith.questions.dialogue import Dialogue, commit_messages

CONTEXT_LINES = 30

_RESOLVE = (
    "You resolve conflicts in a rebase. In each hunk, `upstream` and `local` both changed `base`. "
    "Give one resolution for each hunk, in order: whole lines that take its place between "
    "`before` and `after`, and that keep what both sides meant. Write no conflict markers."
)


class Resolutions(BaseModel):
    resolutions: list[str]


def resolve_conflicts(shadow: Update, name: str, dialogue: Dialogue) -> None:
    repo = shadow.cycle.repositories[name]

    def ask(conflict: Conflict, pieces: list[str | Hunk]) -> tuple[str, str]:
        if goalposts.is_off_limits(conflict.path, shadow.codex):
            raise Declined("it is a test, or decides what is built or tested: not for a model")
        if any("\0" in text for text in conflict.texts):
            raise Declined("it is binary")
        dialogue.model.hide(conflict.path, "\n".join(conflict.texts))
        hunks = {n: piece for n, piece in enumerate(pieces) if isinstance(piece, Hunk)}
        local = conflict.dream.git("log", "-1", "--format=%B", conflict.change.commit).out
        question = {
            "file": conflict.path,
            "local_commit": local,
            "upstream_commits": commit_messages(
                shadow, name, repo.base, repo.target, conflict.path
            ),
            "hunks": [
                {
                    "before": "".join(_lines(pieces[:n])[-CONTEXT_LINES:]),
                    "base": hunk.base,
                    "upstream": hunk.ours,
                    "local": hunk.theirs,
                    "after": "".join(_lines(pieces[n + 1 :])[:CONTEXT_LINES]),
                }
                for n, hunk in hunks.items()
            ],
        }
        answers = dialogue.ask(_RESOLVE, question, Resolutions).resolutions
        if len(answers) != len(hunks):
            raise Declined(f"the answer has {len(answers)} resolution(s), not {len(hunks)}")
        filled = dict(enumerate(pieces))
        for (n, hunk), answer in zip(hunks.items(), answers, strict=True):
            goalposts.check_resolution(hunk, answer)
            newline = "\r\n" if "\r\n" in hunk.ours + hunk.theirs else "\n"
            lines = answer.replace("\r\n", "\n").removesuffix("\n").split("\n") if answer else []
            filled[n] = "".join(line + newline for line in lines)
        text = "".join(map(str, filled.values()))
        if wrong := fault(*conflict.texts, text, conflict.path):
            raise Declined(wrong)
        return text, dialogue.method

    if left := Resolver(shadow, name, ask).run():
        raise Declined("; ".join(left))


def _lines(pieces: list[str | Hunk]) -> list[str]:
    text = "".join(piece if isinstance(piece, str) else piece.base for piece in pieces)
    return text.splitlines(keepends=True)
