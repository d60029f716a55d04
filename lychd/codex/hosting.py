"""The tables that say how the host runs the body, and what the body relies on."""

from lychd.codex.values import Table


class Host(Table):
    pass


class Service(Table):
    pass
