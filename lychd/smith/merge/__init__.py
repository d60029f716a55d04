"""Three-way merge of one file. It keeps both sides' changes, or declines and says why."""

from lychd.smith.merge.dropped import dropped_lines
from lychd.smith.merge.engine import merge
from lychd.smith.merge.guard import fault
from lychd.smith.merge.records import Dropped, Hunk, Merged

__all__ = ["Dropped", "Hunk", "Merged", "dropped_lines", "fault", "merge"]
