"""All that an extension of the Vessel may use. docs/extensions.md is its manual."""

from lychd.api.options import Entity
from lychd.cli.common import Json, progress, report
from lychd.codex import read_text
from lychd.codex.values import Name, Table, Text
from lychd.codex.vessel import Duration
from lychd.entity.context import Context, open_context
from lychd.entity.declared import parse
from lychd.entity.hooks import hook
from lychd.entity.records import (
    Call,
    Candidate,
    Effect,
    Entry,
    Event,
    Finding,
    Panel,
    Refusal,
    Reply,
    Request,
    Verdict,
)
from lychd_base.errors import LychdError

__all__ = [
    "Call",
    "Candidate",
    "Context",
    "Duration",
    "Effect",
    "Entity",
    "Entry",
    "Event",
    "Finding",
    "Json",
    "LychdError",
    "Name",
    "Panel",
    "Refusal",
    "Reply",
    "Request",
    "Table",
    "Text",
    "Verdict",
    "hook",
    "open_context",
    "parse",
    "progress",
    "read_text",
    "report",
]
