"""One call of the model, from the extensions' changes to the wards' verdicts."""

import httpx2

from lychd.entity.host import Host
from lychd.entity.records import Call, Reply


def complete(host: Host, call: Call, timeout: float) -> Reply:
    host.each("before_call", call=call)
    model = host.codex.model_of(call.entity)
    body = call.body | {"model": model.name}
    answer = httpx2.post(f"{model.url}/chat/completions", json=body, timeout=timeout).json()
    reply = Reply(answer["choices"][0]["message"].get("content") or "", model=model.name)
    host.each("after_call", call=call, reply=reply)
    return reply
