"""What `init` makes of a body's files."""

import pytest

from lychd.forge import poetry
from lychd.setup.detect import detect
from sites import change, git

DATABASE = "SQLite format 3\0"


@pytest.mark.parametrize(
    ("files", "table"),
    [
        ({"app.db": DATABASE}, {"url": "sqlite:///app.db", "also": []}),
        (
            {".env": "DATABASE_URL=mysql://me@db/app", "old.db": DATABASE},
            {"also": ["old.db"]},
        ),
        (
            {
                ".env": "TEST_DB=sqlite:///test.db\nexport DB='sqlite+aiosqlite:///./myapp.db'",
                "myapp.db": DATABASE,
                "app.db": DATABASE,
            },
            {"url": "sqlite+aiosqlite:///myapp.db", "env": "DB", "also": ["app.db"]},
        ),
        (
            {"manage.py": "import django", "site/settings.py": "BASE / 'db.sqlite3'"},
            {
                "url": "sqlite:///db.sqlite3",
                "migrate": "python manage.py migrate --noinput",
                "also": [],
            },
        ),
        (
            {"app.py": "", "migrations/env.py": "import flask", "instance/a.db": DATABASE},
            {
                "url": "sqlite:///instance/a.db",
                "migrate": "flask db upgrade",
                "downgrade": "flask db downgrade {revision}",
                "also": [],
            },
        ),
    ],
)
def test_the_database_is_the_one_that_the_daemon_uses(tmp_path, files, table):
    change(tmp_path, files)
    kinds = {name: "data" for name, text in files.items() if text == DATABASE}

    assert detect(tmp_path, tmp_path, kinds).settings["phylactery"] == table


@pytest.mark.parametrize(
    ("files", "run"),
    [
        (
            {"Procfile": "web: serve\r\nrelease: x\r\nworker: work"},
            {"web": "serve", "worker": "work"},
        ),
        ({"pyproject.toml": "[project]\nname = 'a'\nscripts = {a = 'a:b', c = 'a:c'}"}, "a"),
        ({"src/bot/__main__.py": ""}, "python -m bot"),
        ({"bot.py": "client.run(TOKEN)"}, "python bot.py"),
        ({"app.py": "app = Flask(__name__)"}, None),
    ],
)
def test_the_run_command(tmp_path, files, run):
    change(tmp_path, files)

    assert detect(tmp_path, None, {}).settings["body"].get("run") == run


def test_poetrys_constraints_become_requirements():
    table = {
        "python": "^3.9",
        "a": "^1.2.3",
        "b": "^0.2",
        "c": {"version": "~1.2.3", "extras": ["x"], "python": "<3.12"},
        "d": "*",
        "e": "1.0",
        "f": {"version": "1", "optional": True},
    }

    assert list(poetry.requirements(table)) == [
        "a>=1.2.3,<2",
        "b>=0.2,<0.3",
        "c[x]>=1.2.3,<1.3; python_full_version < '3.12'",
        "d",
        "e==1.0",
    ]


def test_a_folder_with_only_a_placeholder_is_persisted_whole(site):
    change(site.upstream, {"var/.gitkeep": "", "plugins/.gitkeep": "", ".gitignore": "var/*.json"})
    site.release()
    git(site.root, "clone", site.upstream, checkout := site.root / "checkout")
    change(checkout, {"var/1.json": "{}", "plugins/mine.py": ""})

    assert site.lychd("init", "--adopt", checkout)["paths"] == {
        "var": "data",
        "plugins/mine.py": "code",
    }
