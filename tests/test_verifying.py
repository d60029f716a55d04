"""Work that a cycle leaves out must never change its verdict."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from indexes import Index
from lychd_tomb.job import PROGRAMS
from sites import Site, commit, repository

MARK = "import os\nopen(os.environ['MARKS'], 'a').write(__name__ + ' ')\n"


def check_imports(folder, libraries, extensions):
    """Outcomes by extension, and the libraries in the order in which they were loaded."""
    for name, text in (libraries | extensions).items():
        (folder / f"{name}.py").write_text(text)
    tasks = [json.dumps([f"{n}.report", {n: str(folder / f"{n}.py")}]) for n in extensions]
    start = f"import runpy; runpy.run_path({str(PROGRAMS / 'imports.py')!r})['main']()"
    env = {"PYTHONPATH": str(folder), "MARKS": "marks"}
    subprocess.run([sys.executable, "-P", "-c", start, *tasks], cwd=folder, env=env, check=True)
    reports = {name: (folder / f"{name}.report").read_text() for name in extensions}
    outcomes = {name: text and json.loads(text)["outcome"] for name, text in reports.items()}
    return outcomes, (folder / "marks").read_text().split()


def test_extensions_share_their_first_imports_and_nothing_else(tmp_path):
    outcomes, loaded = check_imports(
        tmp_path,
        {"heavy": MARK, "other": MARK + "import heavy\nheavy.extra = 1"},
        {
            "one": '"""Text."""\nimport json\nimport heavy\nimport other\nheavy.extra',
            "two": "import heavy\nheavy.extra",
            "three": "from heavy import os\nos._exit(0)",
            "four": "import heavy",
            "early": "import os\nos.environ['SETTING'] = '1'\nimport heavy",
        },
    )

    assert [*outcomes.values()] == ["passed", "failed", "", "passed", "passed"]
    assert loaded == ["heavy", "other", "heavy"]


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("1 / 0", "failed"),
        ("import threading\nthreading.Thread(target=threading.Event().wait).start()", "passed"),
    ],
)
def test_an_import_that_fails_or_starts_a_thread_is_not_shared(tmp_path, text, outcome):
    both = dict.fromkeys(("one", "two"), "import heavy")

    outcomes, loaded = check_imports(tmp_path, {"heavy": MARK + text}, both)

    assert outcomes == dict.fromkeys(both, outcome)
    assert loaded == ["heavy"] * 3


def with_extension(site, files, **tables):
    url = repository(site.root / "tags", files).as_uri()
    return site.start(extensions={"tags": {"url": url}}, **tables)


def spared(shop, *args):
    said = shop.call("evolve", *args, code=3).stderr
    return next((int(line.split()[1]) for line in said.split("\n") if "not repeated" in line), 0)


@pytest.mark.slow
def test_results_hold_for_the_same_content_settings_and_data_alone(shop):
    shop.release()
    assert spared(shop) == 0
    first = shop.lychd("show")
    shop.lychd("deny")

    assert spared(shop, "--retry") == 2
    again = shop.lychd("show")
    assert (again["suites"], again["rehearsal"]) == (first["suites"], first["rehearsal"])

    shop.lychd("deny")
    shop.post("pear")
    assert spared(shop, "--retry") == 1

    with (shop.home / "codex.toml").open("a") as codex:
        codex.write('\n[tomb.env]\nMOOD = "other"\n')
    assert spared(shop, "--retry") == 0

    commit(shop.local, "Note", {"note.txt": "new"})
    assert spared(shop, "--retry") == 0


@pytest.mark.slow
def test_a_test_that_an_unchanged_extension_loses_is_missed_by_no_first_update(site):
    commit(site.upstream, "Kinds", {"kinds.py": "KINDS = ['a', 'b']\n"})
    test = "import kinds, pytest\n@pytest.mark.parametrize('k', kinds.KINDS)\ndef test(k): pass\n"
    shop = with_extension(site, {"test_tags.py": test})
    shop.release({"kinds.py": "KINDS = ['a']\n"})

    suites = {suite["name"]: suite for suite in shop.candidate()["suites"]}

    assert suites["tags"]["vanished"] == ["test_tags.py::test[b]"]


@pytest.mark.slow
def test_a_broken_import_is_the_verdict_without_waiting_for_the_suites(site):
    commit(site.upstream, "Kinds", {"kinds.py": "KINDS = ['a']\n"})
    endless = "import kinds, time\ndef test():\n    while not kinds.KINDS: time.sleep(1)\n"
    files = {"tags.py": "import kinds\nFIRST = kinds.KINDS[0]\n", "test_tags.py": endless}
    shop = with_extension(site, files)
    shop.release({"kinds.py": "KINDS = []\n"})

    (suite,) = shop.rejection()["suites"]

    assert (suite["name"], suite["broken"]) == ("tags:imports", ["tags"])
    assert not [*(shop.home / "tomb").iterdir()]


BACKEND = """
import os, uuid, zipfile

def get_requires_for_build_editable(*_, **__):
    return open("needs.txt").read().split()

def build_editable(folder, *_, **__):
    for name in get_requires_for_build_editable():
        __import__(name)
    os.mkdir("made")
    open("made/stamp.py", "w").write(f"STAMP = {uuid.uuid4().hex!r}\\nHERE = {os.getcwd()!r}\\n")
    with zipfile.ZipFile(f"{folder}/tags-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tags.pth", os.getcwd())
        about = "Metadata-Version: 2.1\\nName: tags\\nVersion: 1"
        wheel.writestr("tags-1.dist-info/METADATA", about)
        wheel.writestr("tags-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("tags-1.dist-info/RECORD", "")
    return "tags-1-py3-none-any.whl"
"""


@pytest.mark.slow
def test_an_unchanged_extension_is_not_built_again_and_runs_from_the_new_generation(site):
    def built():
        asking = "from made import stamp as s; print(s.STAMP, s.HERE, s.__file__)"
        return shop.call("run", "--", "python", "-c", asking).stdout.split()

    system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    project = f"[project]\nname = 'tags'\nversion = '1'\n{system}"
    files = {"pyproject.toml": project, "backend.py": BACKEND, "needs.txt": "apple"}
    with Index(site.root / "index") as index:
        for name in ("apple", "berry", "pytest"):
            index.wheel(name, "1")
        url = repository(site.root / "tags", files).as_uri()
        shop = site.start(
            extensions={"tags": {"url": url, "test": ""}},
            body={"test": ""},
            forge={"indexes": [index.url]},
        )
        stamp, _, _ = built()
        shop.release()
        shop.promote()
        folder = shop.home / "crypt/generations/2/extensions/tags"
        assert built() == [stamp, str(folder), str(folder / "made/stamp.py")]

        commit(site.root / "tags", "Need another", {"needs.txt": "berry"})
        shop.promote()
        assert built()[0] != stamp


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["setuptools.build_meta", "hatchling.build"])
def test_what_a_published_back_end_built_follows_each_generation(tmp_path, backend):
    (root := tmp_path / "l'été à deux").mkdir()
    system = f"requires = [{backend.partition('.')[0]!r}]\nbuild-backend = {backend!r}\n"
    project = "name = 'tags'\nversion = '1'\nscripts.tags = 'tags:main'\n"
    files = {
        "pyproject.toml": f"[project]\n{project}[build-system]\n{system}",
        "tags/__init__.py": "def main():\n    print(__file__)\n",
    }
    with closing(Site(root)) as site:
        shop = with_extension(site, files)
        for number in (2, 3):
            shop.release()
            shop.promote()
            folder = shop.home / f"crypt/generations/{number}"
            assert (
                shop.call("run", "--", "tags").stdout
                == f"{folder}/extensions/tags/tags/__init__.py\n"
            )
            assert json.loads((folder / "receipts.json").read_text())["made"]
