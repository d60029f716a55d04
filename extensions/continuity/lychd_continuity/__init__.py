"""Continuity: is the entity still itself, after an update or with less support?

docs/continuity.md is its manual.
"""

from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from lychd.api import Candidate, Context, Finding, Panel, hook

if TYPE_CHECKING:
    from typer import Typer

# It is enabled along with the scaffold, so each hook imports what it needs only when it runs.


@hook
def commands() -> "Typer":
    from lychd_continuity.cli import app

    return app


@hook
def check_candidate(context: Context, candidate: Candidate) -> list[Finding]:
    from lychd_continuity import check

    return check.check(context, candidate)


@hook
def answer(context: Context, question: Any) -> Any:
    from lychd_continuity import prompts

    return prompts.build(context, question)


@hook
def forget(db: Connection, entity: str) -> None:
    """Any thread may have had a part in an answer."""
    db.execute("DELETE FROM continuity_answers WHERE entity = ?", [entity])


@hook
def panels(context: Context, entity: str) -> list[Panel]:
    from lychd_continuity import page

    return page.panels(context, entity)
