"""What the model is asked, and how its answer becomes a commit in a shadow's Dream."""

from lychd.smith.questions.conflicts import resolve_conflicts
from lychd.smith.questions.dialogue import Dialogue
from lychd.smith.questions.failures import fix_failures

__all__ = ["Dialogue", "fix_failures", "resolve_conflicts"]
