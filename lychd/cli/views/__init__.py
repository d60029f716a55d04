"""What the terminal, the Altar and notifications all say about a cycle."""

from lychd.cli.views.diffs import diff, patches
from lychd.cli.views.notices import notice
from lychd.cli.views.reviews import Section, history, review, sections, summary

__all__ = ["Section", "diff", "history", "notice", "patches", "review", "sections", "summary"]
