"""The pages of cycles: what waits, what was, and the decisions about them."""

from itertools import islice

from starlette.responses import PlainTextResponse, RedirectResponse, Response

from lychd import rollback, rollback_preview
from lychd.altar import commands, diffs, sides
from lychd.altar.gate import Visit
from lychd.cli import views
from lychd.codex import CORE
from lychd.entity import requests
from lychd.reactor import processes
from lychd.records import Cycle
from lychd.vessel import Vessel
from lychd_base.errors import LychdError

PER_PAGE = 50
UNDER_WAY = ("preparing", "switching")


def now(visit: Visit) -> Response:
    home, cycle = visit.host.home, visit.journal.unsettled()
    active = home.active() if home.has_body else None
    return visit.page(
        "now.html",
        generation=active and active.number,
        upstream=active and active.manifest.sources[CORE].label,
        is_running=bool(processes.find(home)),
        requests=requests.waiting(visit.journal),
        latest=visit.journal.latest(),
        review=cycle and _review(visit, cycle),
    )


def one(visit: Visit) -> Response:
    return visit.page("cycle.html", review=_review(visit, _chosen(visit)))


def _chosen(visit: Visit) -> Cycle:
    return visit.journal.cycle(int(visit.path["cycle"]))


def _review(visit: Visit, cycle: Cycle) -> dict[str, object]:
    home, has_ended = visit.host.home, cycle.state not in (*UNDER_WAY, "awaiting-consent")
    is_made = cycle.state != "preparing"
    return {
        "cycle": cycle,
        "notice": views.notice(Vessel(home), cycle.state, cycle) if has_ended else [],
        "sides": [
            sides.columns(home.dream(repair.repository), repair) if repair.blobs else []
            for repair in cycle.repairs
        ],
        "files": diffs.by_file(views.patches(home, cycle)) if is_made else [],
        "events": visit.journal.events(cycle=cycle.id),
    }


def patch(visit: Visit) -> Response:
    text = views.diff(visit.host.home, _chosen(visit))
    return PlainTextResponse(text.encode(errors="backslashreplace"))


def approve(visit: Visit) -> Response:
    cycle = _decided(visit)
    return _watched(visit, cycle.id, "approve", cycle.id, f"--digest={visit.form['digest']}")


def deny(visit: Visit) -> Response:
    cycle, reason = _decided(visit), visit.form.get("reason", "").replace("\0", "").strip()
    return _watched(visit, cycle.id, "deny", cycle.id, f"--reason={reason}")


def _decided(visit: Visit) -> Cycle:
    cycle = _chosen(visit)
    if cycle.state != "awaiting-consent" or cycle.digest != visit.form.get("digest"):
        raise LychdError(
            f"The page that you answered is out of date: cycle {cycle.id} is {cycle.state}.",
            "Nothing was changed. Read what waits now, and decide again.",
        )
    return cycle


def _watched(visit: Visit, cycle: int, *command: object) -> Response:
    commands.start(visit.host.home, *command)
    return RedirectResponse(f"{visit.session.base}/cycles/{cycle}/watch", 303)


def watch(visit: Visit) -> Response:
    """Reloaded until all has settled. A rollback's cycle does not exist at first."""
    number, last = int(visit.path["cycle"]), commands.last(visit.host.home)
    cycle = visit.journal.cycle(number) if number < visit.journal.next_id() else None
    if last.is_running or (cycle and cycle.state in UNDER_WAY):
        events = visit.journal.events(cycle=number)
        return visit.page("watch.html", number=number, cycle=cycle, events=events)
    if last.error and not (cycle and cycle.settled):
        return visit.page("failure.html", error=LychdError(last.error, last.hint))
    return RedirectResponse(f"{visit.session.base}/{f'cycles/{number}' if cycle else ''}", 303)


def history(visit: Visit) -> Response:
    home, before = visit.host.home, visit.form.get("before", "")
    newest = int(before[:18]) if before.isascii() and before.isdigit() else visit.journal.next_id()
    cycles = [*islice(visit.journal.before(newest), PER_PAGE + 1)]
    return visit.page(
        "history.html",
        active=home.active() if home.has_body else None,
        earlier=[
            (promotion, home.generation(promotion.previous or 0))
            for promotion in (rollback.undoable(Vessel(home)) if home.has_body else ())
        ],
        cycles=cycles[:PER_PAGE],
        has_more=len(cycles) > PER_PAGE,
    )


def preview(visit: Visit) -> Response:
    found = rollback_preview.preview(Vessel(visit.host.home), int(visit.path["generation"]))
    return visit.page("rollback.html", preview=found)


def go_back(visit: Visit) -> Response:
    if visit.form.get("active") != str(visit.host.home.active().number):
        raise LychdError(
            "The page that you answered is out of date: another generation is active.",
            "Nothing was changed.",
        )
    choice = {"displace": ["--displace"], "keep": ["--keep-data"]}.get(visit.form.get("data", ""))
    command = ["rollback", visit.path["generation"], *(choice or [])]
    return _watched(visit, visit.journal.next_id(), *command)
