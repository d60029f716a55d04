"""Where a body's data is: its files and folders, and its database on a server."""

from collections.abc import Collection
from pathlib import Path

from lychd import secrets
from lychd.body import Body
from lychd.home import Home
from lychd_snapshots.postgres.server import Server
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.stores import Store


def servers(*bodies: Body) -> dict[str, Server]:
    """The PostgreSQL database of each that has one, by its name as a store."""
    return {
        str(address): Server(address, secrets.password(body), body.codex.phylactery.program_folder)
        for body in bodies
        if (address := body.codex.phylactery.address)
    }


def servers_named(home: Home, names: Collection[str]) -> dict[str, Server]:
    """With the settings of the active generation or, failing that, of the newest that has each."""
    found: dict[str, Server] = {}
    for generation in (home.active(), *reversed(home.generations())):
        if found.keys() != {*names} and generation.codex.exists():
            body = Body.of(home, generation.number)
            if body.codex.phylactery.database in {*names} - found.keys():
                found |= servers(body)
    return found


def behind(home: Home, snapshot: Snapshot) -> dict[str, Store]:
    """The live stores of which a snapshot has copies."""
    copies = snapshot.stores
    paths = [name for name, copy in copies.items() if isinstance(copy, Path)]
    return {**home.stores(paths), **servers_named(home, copies.keys() - paths)}
