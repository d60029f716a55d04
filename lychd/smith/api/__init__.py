"""Find and repair the uses of an API that an update breaks. Code is only read, never run."""

from lychd.smith.api.detect import find_breaks
from lychd.smith.api.environment import Environment
from lychd.smith.api.listen import listening, read_caught
from lychd.smith.api.planning import plan
from lychd.smith.api.records import Break, Caught, Edit, Plan

__all__ = [
    "Break",
    "Caught",
    "Edit",
    "Environment",
    "Plan",
    "find_breaks",
    "listening",
    "plan",
    "read_caught",
]
