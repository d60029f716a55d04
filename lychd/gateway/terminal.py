"""A chat in the terminal, or in a pipe."""

import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from lychd.cli.common import progress, report_error, say
from lychd.entity.host import Host
from lychd.entity.records import Call
from lychd.gateway import calling, judging
from lychd_base.errors import LychdError

PATIENCE = 3600  # seconds for one answer


@dataclass
class Conversation:
    host: Host
    entity: str
    thread: str
    is_shown: bool
    messages: list[dict[str, str]] = field(default_factory=list)
    replies: list[dict[str, Any]] = field(default_factory=list)

    def hold(self, only: str | None) -> None:
        self.host.codex.model_of(self.entity)  # before anything is typed in vain
        if only is not None:
            self._say(only)
        elif sys.stdin.isatty() and self.is_shown:
            for line in _typed():
                try:
                    self._say(line)
                except KeyboardInterrupt:
                    say("")
                except LychdError as error:
                    report_error(error)
        else:
            if isinstance(sys.stdin, io.TextIOWrapper):
                sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
            for line in filter(None, map(str.strip, sys.stdin)):
                self._say(line)

    def _say(self, text: str) -> None:
        said = {"role": "user", "content": text}
        body = {"messages": [dict(one) for one in (*self.messages, said)], "stream": True}
        call = Call(self.entity, body, self.thread, "talk")
        reply = calling.carry(self.host, call, PATIENCE, self._show)
        self._show("\n")
        for effect, verdict in reply.withheld:
            progress(judging.notice(effect, verdict))
        if reply.text:
            self.messages += [said, {"role": "assistant", "content": reply.text}]
        # What was withheld is not shown here either.
        self.replies.append(asdict(reply) | {"withheld": [asdict(v) for _, v in reply.withheld]})

    def _show(self, piece: str) -> None:
        if self.is_shown and piece:
            say(piece.replace("\r", ""), defused := io.StringIO())
            print(defused.getvalue()[:-1], end="", flush=True)


def _typed() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401 (with it, a line can be edited)
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if line := input("> ").strip():
                yield line
    say("")
