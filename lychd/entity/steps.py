"""What the extensions have to do with a cycle."""

from lychd.candidate import Update
from lychd.records import Cycle
from lychd.vessel import Vessel


def survive(update: Update) -> None:
    pass


def before_switch(vessel: Vessel, cycle: Cycle) -> None:
    pass


def ended(vessel: Vessel, cycle: Cycle) -> None:
    pass
