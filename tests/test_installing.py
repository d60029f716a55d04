"""The demo, from the checkout and from an installed copy."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from sites import git, repository

ROOT = Path(__file__).parent.parent
SERVED = {"title": "My notes", "notes": ["buy milk", "water the ferns", "back up the server"]}


def demo(*command, **options):
    done = subprocess.run([*command, "demo", "--json"], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["acts"] == [
        {"outcome": "promoted", "served": SERVED, "repaired": []},
        {"outcome": "promoted", "served": SERVED, "repaired": ["notes/store.py", "wordcount.py"]},
        {"outcome": "rejected", "served": SERVED, "repaired": []},
        {"outcome": "rolled-back", "served": SERVED, "repaired": []},
    ]
    return done.stderr


def test_the_demo_tells_its_story():
    assert "I cannot evolve." in demo(sys.executable, "-m", "lychd")


@pytest.mark.slow
def test_the_entitys_demo_tells_its_story():
    command = [sys.executable, "-m", "lychd", "demo", "--entity", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 0 and "SCRIPTED" in done.stderr, done.stderr
    acts = json.loads(done.stdout)["acts"]
    assert [act["outcome"] for act in acts] == ["denied", "promoted", "rejected"]
    assert acts[1]["handoff"] and "fails the example must_deny" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_copy_fetches_its_tools_and_runs_the_demo(tmp_path, form):
    def uv(*args):
        subprocess.run([find_uv_bin(), "-q", *args], cwd=tmp_path, check=True)

    source = tmp_path / "source"
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    if form == "wheel":
        uv("build", "--out-dir", "dist", source)
        (wanted,) = tmp_path.glob("dist/*.whl")
    else:
        wanted = f"git+{repository(source, {}).as_uri()}"
    uv("venv", "--python", sys.executable)
    uv("pip", "install", "--python", ".venv", wanted)
    shutil.rmtree(source)
    too_old = tmp_path / "bin/jj"
    too_old.parent.mkdir()
    too_old.write_text("#!/bin/sh\necho jj 0.9.0\n")
    too_old.chmod(0o755)
    env = {"LYCHD_CACHE": str(tmp_path / "cache"), "PATH": f"{too_old.parent}:{os.environ['PATH']}"}

    said = demo(tmp_path / ".venv/bin/lychd", cwd=tmp_path, env=os.environ | env, umask=0o077)

    assert "jj is too old: fetching jujutsu" in said
