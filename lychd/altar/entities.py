"""The entities' pages, which their extensions fill, and their requests."""

from starlette.responses import HTMLResponse, RedirectResponse, Response

from lychd.altar.gate import Visit
from lychd.entity.host import said
from lychd.entity.records import Panel
from lychd_base.errors import LychdError

# An extension's own page gets an origin of its own, runs no script, and loads nothing.
_APART = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def answer(visit: Visit) -> Response:
    approved, reason = visit.form.get("answer") == "approve", visit.form.get("reason", "").strip()
    visit.host.answer(visit.path["request"], approved=approved, reason=reason)
    return RedirectResponse(f"{visit.session.base}/", 303)


def page(visit: Visit) -> Response:
    host, entity, tabs = visit.host, visit.path["entity"], []
    if entity not in host.codex.names:
        raise LychdError(f"There is no entity {entity}.")
    for name in host.enabled:
        try:
            tabs += [name] * ("panels" in host.load(name).hooks)
        except LychdError:
            tabs.append(name)  # its page says why
    shown = visit.path.get("extension") or next(iter(tabs), None)
    if shown and shown not in tabs:
        raise LychdError(f"The extension {shown} has no page.")
    panels = _panels(visit, shown, entity) if shown else []
    if "panel" not in visit.path:
        return visit.page("entity.html", entity=entity, tabs=tabs, shown=shown, panels=panels)
    chosen = panels[int(visit.path["panel"]) :][:1]
    if not (chosen and chosen[0].document):
        raise LychdError("There is no such page.")
    return HTMLResponse(chosen[0].document(), headers={"Content-Security-Policy": _APART})


def _panels(visit: Visit, name: str, entity: str) -> list[Panel]:
    try:
        return [*visit.host.call(name, "panels", entity=entity)]
    except Exception as error:
        return [Panel(f"The extension {name} failed", said(error))]
