"""`lychd mend`, the real command in the real Tomb."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from lychd_base import files
from test_api import COST, OTHER, PRICE, USE, warns, write

BENCH = Path(__file__).parent.parent / "bench"
CHECK = "python -c 'import main'"


class Folders:
    def __init__(self, root):
        self.root, self.plugin = root, write(root / "plugin", USE, "main.py")
        self.plugin.chmod(0o700)
        self.install("old", PRICE)
        self.install("new", COST)

    def install(self, name, tree):
        venv.create(self.root / name, symlinks=True)
        (self.root / name).chmod(0o700)
        return write(next((self.root / name).glob("lib/*/site-packages")), tree, "shop.py")

    def mend(self, check=CHECK, *more, folder="plugin", new="new", **variables):
        argv = ["mend", folder, "--old", "old", "--new", new, "--check", check, *more]
        return subprocess.run(
            [sys.executable, "-m", "lychd", *argv],
            cwd=self.root,
            env=os.environ | {"LYCHD_HOME": "/nowhere"} | variables,
            capture_output=True,
            text=True,
        )


@pytest.fixture
def made(tmp_path):
    return Folders(tmp_path)


def test_it_repairs_in_place_and_the_check_sees_only_what_it_should(made):
    write(made.plugin, {".git/config": ""}, "")
    write(made.root, {"probe.py": "import main", "secret": ""}, "")
    (made.root / "probe.py").chmod(0o600)
    (made.plugin / "main.py").chmod(0o750)
    hidden = '[ ! -e .git ] && [ -z "$TOKEN" ] && [ ! -e "${PWD%plugin}secret" ]'
    check = f'{hidden} && [ "$PWD" = {made.plugin} ] && touch litter && python ../probe.py'
    done = made.mend(check, PYTHONPATH=str(made.plugin), TOKEN="x")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "main.py:2: shop.price is gone" in done.stdout
    assert "+ print(shop.cost(2))" in done.stdout and "with the same body" in done.stdout
    assert (made.plugin / "main.py").read_text() == USE.replace("price", "cost")
    assert (made.plugin / "main.py").stat().st_mode & 0o777 == 0o750
    assert sorted(os.listdir(made.plugin)) == [".git", "main.py"]


def test_a_failing_check_leaves_the_folder_as_it_was(made):
    before = files.tree_digests(made.plugin)
    done = made.mend("echo >> main.py; python -c 'import shop; shop.price'", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["outcome"], report["passed_with_old"]) == (1, "failed", True)
    assert [(one["file"], one["line"]) for one in report["breaks"]] == [("main.py", 2)]
    assert files.tree_digests(made.plugin) == before


def test_breaks_that_the_check_does_not_reach_are_told(made):
    made.install("new", OTHER)
    done = made.mend("true")
    assert done.returncode == 0 and "nothing was changed" in done.stdout
    assert "Left   main.py:2" in done.stdout and "does not reach all the code" in done.stdout


def test_a_warning_made_at_run_time_is_heard_whatever_the_filters(made):
    notice = "import warnings\ndef tell(*words): warnings.warn(' '.join(words), FutureWarning)\n"
    price = "def price(n):\n    tell('price', 'goes:', 'use', 'cost')\n    return n * 3"
    made.install("old", notice + price)
    made.install("new", OTHER)
    report = json.loads(made.mend("python -W ignore main.py", "--json").stdout)
    assert report["outcome"] == "repaired" and "when it ran" in report["edits"][0]["evidence"]


def test_a_failed_check_shows_what_a_dynamic_module_lacks(made):
    made.install("old", f"{COST}fee = cost\n{warns('Use tariff instead.')}")
    made.install("new", f"{COST}globals().update(tariff=cost)")
    write(made.plugin, f"{USE}shop.fee(1)\n", "main.py")
    report = json.loads(made.mend(CHECK, "--json").stdout)
    assert (report["outcome"], [one["line"] for one in report["breaks"]]) == ("repaired", [2, 3])


def test_an_editable_install_in_an_environment_within_the_folder(made):
    core = write(made.root / "core", COST, "shop.py")
    core.chmod(0o700)
    made.install("plugin/.venv", {"links.pth": f"{core}\n{made.plugin}\n"})
    done = made.mend(f"cd / && {CHECK}", new="plugin/.venv")
    assert done.returncode == 0 and "Changed: main.py" in done.stdout, done.stdout


def test_a_package_within_site_packages(made):
    site = made.install("new", {"ext/__init__.py": "from . import a", "ext/a.py": USE})
    done = made.mend("cd / && python -c 'import ext'", folder=site / "ext")
    assert done.returncode == 0 and "shop.cost" in (site / "ext/a.py").read_text(), done.stdout


def test_a_probe_elsewhere_finds_the_code_its_own_imports_and_private_files(made):
    (made.install("new", COST) / "shop.py").chmod(0o600)
    (made.root / "new").chmod(0o755)
    probes = write(made.root / "probes", {"probe.py": "import beside, main", "beside.py": ""}, "")
    done = made.mend(f"python {probes}/probe.py")
    assert done.returncode == 0 and "Changed: main.py" in done.stdout, done.stdout


def test_an_installed_copy_that_hides_the_repair_is_named(made):
    site = made.install("new", {"main.py": USE})
    done = made.mend(f"cd / && {CHECK}")
    assert done.returncode == 1 and f"may import {site}/main.py instead" in done.stdout


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"folder": "plugin/main.py"}, "is not a folder"),
        ({"folder": "new"}, "a whole environment"),
        ({"new": "plugin"}, "not a virtual environment"),
        ({"new": "old"}, "the same environment"),
    ],
)
def test_a_wrong_argument_is_explained(made, wrong, message):
    done = made.mend(**wrong)
    assert done.returncode == 1 and message in done.stderr


@pytest.mark.slow
def test_a_published_plugin(tmp_path):
    probe = (
        "import flask_bcrypt as b; assert b.check_password_hash(b.generate_password_hash('a'), 'a')"
    )
    case = {"id": "bcrypt", "core": "werkzeug", "old": "2.0.3", "new": "2.1.0", "probe": probe}
    case |= {"plugin": "Flask-Bcrypt", "plugin_version": "0.7.1"}
    case |= dict.fromkeys(["other_pins_old", "other_pins_new"], "bcrypt==4.0.1")
    (tmp_path / "cases.tsv").write_text("\t".join(case) + "\n" + "\t".join(case.values()) + "\n")
    argv = [sys.executable, BENCH / "breakages.py", tmp_path / "cases.tsv"]
    assert "| bcrypt | True | True | False |" in subprocess.check_output(argv, text=True)
