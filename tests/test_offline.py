"""Checks that a LychD is whole. With others, they are what verifies it in the Tomb."""

import importlib
import pkgutil
import subprocess
import sys

import pytest
import typer

from lychd.cli.commands import app

PACKAGES = ["lychd", "lychd_base", "lychd_crypt", "lychd_snapshots", "lychd_tomb"]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_module_imports(package):
    found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    names = [one.name for one in found if not one.name.endswith(("__main__", "migrations.env"))]
    assert names and all(map(importlib.import_module, names))


@pytest.mark.parametrize("package", PACKAGES)
def test_no_name_is_undefined(package):
    (folder,) = importlib.import_module(package).__path__
    done = subprocess.run(
        [sys.executable, "-m", "pyflakes", folder], capture_output=True, text=True
    )
    assert not done.stderr and "undefined name" not in done.stdout


def test_every_command_is_in_the_help():
    done = subprocess.run([sys.executable, "-m", "lychd", "--help"], capture_output=True, text=True)
    commands = typer.main.get_command(app).commands
    assert {"evolve", "approve", "rollback", "serve"} <= commands.keys()
    assert all(f"  {name} " in done.stdout for name in commands)
