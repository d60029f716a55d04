"""Ask the Magus before a version of a ward leaves force, and act on the answer."""

import difflib
from itertools import chain

from lychd.api import Context, Request
from lychd_wards import force
from lychd_wards.force import Standing
from lychd_wards.versions import Version

KEY = "loosen "  # tells these requests from those about one effect


def review(context: Context, *, insist: bool = False) -> dict[str, Request]:
    """The request for each version that is held over. `insist` asks again what was denied."""
    if not (force.settle(context).held_over or _waiting(context)):
        return {}
    asked = {}
    with context.writing():
        standing = force.settle(context)
        # A switch is under way, and the approval of its candidate is about to be heard of.
        passed_over = [] if insist else [*chain(*force.proposed(context).values())]
        broken = {version.name for version in standing.broken}
        for old in standing.held_over:
            if old.name in broken or old.key in passed_over:
                continue
            request = _ask(context, standing, old)
            if insist and request.state == "denied":
                context.spend(request)
                request = _ask(context, standing, old)
            if request.state == "approved":
                context.spend(request)  # first: after a crash, asking again is the safe mistake
                force.release(context, [old.key], f"the Magus approved {request.id}")
            else:
                asked[old.key] = request
        for request in _waiting(context):
            if request not in asked.values():  # the file has changed again
                context.spend(request)
    return asked


def answered(context: Context, request: Request) -> None:
    if request.key.startswith(KEY):
        review(context)
        if request.state == "approved":  # if it came too late, it must not serve another day
            context.spend(request)


def _waiting(context: Context) -> list[Request]:
    return [request for request in context.waiting() if request.key.startswith(KEY)]


def _ask(context: Context, standing: Standing, old: Version) -> Request:
    new = next((one.text for one in standing.declared if one.name == old.name), None)
    question = f"Loosen the ward {old.name}?" if new else f"Do without the ward {old.name}?"
    lines = (old.text.splitlines(), (new or "").splitlines())
    diff = difflib.unified_diff(*lines, "in force", "declared now", lineterm="")
    return context.ask(KEY + old.key, "", question, "\n".join(diff))
