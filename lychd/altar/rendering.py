"""Pages from templates. Every value is escaped, and no control character in it can act."""

import re
from functools import cache

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from lychd.altar import diffs
from lychd.cli import views
from lychd.cli.common import plain

_ALARMING = re.compile(
    r"LOST|NOT CHECKED|BROKEN|NO TESTS|\d failed|^conflict|^no longer|^  (broken|new|no longer)"
)


@cache
def _templates() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("lychd.altar"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else plain(str(value)),
    )
    made.filters |= {"prose": _prose, "runs": diffs.runs}
    made.tests["alarming"] = _ALARMING.search
    made.globals["views"] = views
    return made


def _prose(text: str) -> Markup:
    """LychD's messages put commands in backticks."""
    pieces = enumerate(plain(text).split("`"))
    if text.count("`") % 2:
        return Markup("{}").format(plain(text))
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in pieces)


def render(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(template).render(values), status)
