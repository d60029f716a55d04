"""Put each part of an answer before the guards, and take out what they do not allow."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from lychd.entity.host import Host
from lychd.entity.records import Call, Effect, Reply, Verdict
from lychd.gateway import messages
from lychd.gateway.messages import CALLS, Message
from lychd_base.errors import LychdError

_TOOL = re.compile(r"[\w.:/@+-]{1,128}")


def why(verdict: Verdict) -> str:
    waits = f"It waits for consent: `lychd approve {verdict.request}`." if verdict.request else ""
    return f"{verdict.reason} {waits}".strip()


def notice(effect: Effect, verdict: Verdict) -> str:
    what = f"a call of the tool {effect.name[:64]}" if effect.kind == "tool" else "this text"
    return f"LychD withheld {what}. {why(verdict)}".strip()


@dataclass
class Judge:
    host: Host
    call: Call
    reply: Reply

    def permit(self, kind: Literal["call", "tool", "text"], name: str, **details: Any) -> bool:
        effect = Effect(kind, self.call.entity, name, details, self.call.thread)
        try:
            if kind == "tool" and not _TOOL.fullmatch(name):  # a bot might trim it to another
                raise LychdError("That is no name of a tool.")
            verdict = self.host.permit(effect, self.host.codex.vessel.consent_wait)
        except LychdError as error:
            verdict = Verdict("deny", error.message)
        if verdict.decision != "allow":
            self.reply.withheld.append((effect, verdict))
        return verdict.decision == "allow"

    def holds_text(self) -> bool:
        host, failed = self.host, {*self.host.guards}
        for name, holds in host.each("holds_text", call=self.call).items():
            if holds:
                return True
            failed.discard(name)
        return bool(failed & host.faults.keys())

    def choice(self, choice: dict[str, Any], message: Message, said: str = "") -> None:
        """Change both in place. `said` is the text that has been streamed already."""
        before = len(self.reply.withheld)
        if self.host.enabled and self.host.guards:
            self._sift(message)
        if not choice.get("index"):
            self.reply.text = said + messages.text(message.get("content"))
            self.reply.tool_calls = [*(message.get("tool_calls") or [])]
            if function := message.get("function_call"):
                self.reply.tool_calls.append({"type": "function", "function": function})
        if not (withheld := self.reply.withheld[before:]):
            return
        notices = [f"[{notice(*one)}]" for one in withheld]
        text = messages.text(message.get("content"))
        message["content"] = text + "\n\n" * bool(said + text) + "\n".join(notices)
        for key in choice.keys() - {"index", "message", "delta", "finish_reason"}:
            del choice[key]  # `logprobs` spells it all out again
        if not any(map(message.get, CALLS)):
            is_cut = any(effect.kind == "text" for effect, _ in withheld)
            choice["finish_reason"] = "content_filter" if is_cut else "stop"

    def _sift(self, message: Message) -> None:
        for field, value in [*message.items()]:
            if field == "tool_calls" and value:
                message[field] = [call for call in value if self._tool(call)]
                is_kept = bool(message[field])
            elif field == "function_call" and value:
                is_kept = self._tool({"function": value})
            else:
                text = "" if field == "role" else messages.text(value)
                is_kept = not text or self.permit("text", field, text=text)
            if not is_kept:
                del message[field]

    def _tool(self, call: Message) -> bool:
        name, details = messages.tool(call)
        return self.permit("tool", name, **details)
