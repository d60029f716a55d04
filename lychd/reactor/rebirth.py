"""The steps of a switch that concern the Vessel's extensions."""

from lychd.reactor.work import Switch


def save(switch: Switch) -> None:
    pass


def put_back(switch: Switch) -> None:
    pass


def check(switch: Switch) -> None:
    pass
