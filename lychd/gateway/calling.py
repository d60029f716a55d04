"""Call the model and wait, as commands and extensions do."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import cache
from itertools import takewhile

import httpx2

from lychd.entity.host import Host
from lychd.entity.records import Call, Refusal, Reply
from lychd.gateway import judging
from lychd.gateway.endpoint import CLIENT, Unanswered
from lychd.gateway.passage import Passage
from lychd_base.errors import LychdError


@cache
def _client() -> httpx2.Client:
    return httpx2.Client(**CLIENT)


def carry(
    host: Host, call: Call, timeout: float, show: Callable[[str], None] = lambda text: None
) -> Reply:
    """`show` gets each piece of the text as soon as the guards let it pass."""
    passage, shown, deadline = Passage(host, call), 0, time.monotonic() + timeout
    reply, trouble = passage.reply, "The caller left."
    try:
        with closing(_client().send(passage.begin(timeout), stream=True)) as response:
            passage.receive(response)
            for data in takewhile(lambda _: not passage.is_over, response.iter_bytes()):
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout(f"not within {timeout:g} s")
                passage.feed(data)
                show(reply.text[shown:])
                shown = len(reply.text)
        passage.finish()
    except httpx2.HTTPError as error:
        if not passage.is_over:
            trouble = (failure := passage.endpoint.failure(error)).message
            raise failure from None
    except LychdError as error:
        trouble = error.message
        raise
    finally:
        passage.end(trouble)
    show(reply.text[shown:])
    if reply.error:
        raise Unanswered(reply.error)
    return reply


def complete(host: Host, call: Call, timeout: float) -> Reply:
    """A `Refusal` if the call was denied, or all that the model said."""
    reply = carry(host, call, timeout)
    for effect, verdict in reply.withheld:
        if (effect.kind, effect.name) == ("text", "content") and not reply.tool_calls:
            raise Refusal(judging.notice(effect, verdict))
    return reply
