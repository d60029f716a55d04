"""Write the Codex that `init` leaves behind."""

from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit

from lychd.setup.detect import Settings

# table: (key, an example for where nothing was detected, what it means)
_KEYS = {
    "upstream": [
        ("url", '""', "the repository that updates come from"),
        ("branch", '"main"', "follow this branch, or"),
        ("tags", '"v*"', "the highest release among these tags"),
        ("signers", '["ssh-ed25519 AAAA..."]', "take only what one of these keys has signed"),
    ],
    "body": [
        ("run", '"python -m app"', "starts the daemon, in its sources; or a table of several"),
        ("health", '"http://127.0.0.1:8080/health"', "a URL or a command"),
        ("build", '"make assets"', "a further build step, run in the sandbox"),
        ("test", '"pytest"', 'run in the sandbox; "" for no tests'),
        ("test_services", '["redis-server"]', "started in the sandbox beside the tests"),
        ("extras", "[]", "extras of the project that the daemon runs with"),
        ("groups", "[]", "dependency groups that the daemon runs with"),
        ("requirements", '["requirements/live.txt"]', "requirements files to run with"),
        ("requires", '["gunicorn"]', "further packages that the daemon runs with"),
        ("persist", '[".env", "uploads"]', "kept in data/; never committed, sandboxed or rewound"),
        ("probation", "5", "seconds that a new generation must stay healthy"),
    ],
    "body.env": [("PORT", '"8080"', "plain settings; the sandbox gets them too")],
    "body.secrets": [("API_KEY", '{ file = "/etc/app/key" }', 'or { env = "NAME" }; live only')],
    "phylactery": [
        ("url", '"sqlite:///app.db"', "the database: sqlite:/// within data/, or postgresql://"),
        ("password", '{ file = "/etc/app/db-key" }', "PostgreSQL's; never put it in the URL"),
        ("env", '"DATABASE_URL"', "the variable in which the daemon is told that URL"),
        ("migrate", '"alembic upgrade head"', "the default where there is an alembic.ini"),
        ("downgrade", '"alembic downgrade {revision}"', "likewise"),
        ("also", '["storage"]', "further databases and state folders, saved and restored with it"),
    ],
    "forge": [("python", '"3.12"', "default: the one in use, while the daemon accepts it")],
    "tomb.files": [('".env"', '"DEBUG=0"', "secret-free stand-ins for the sandbox")],
    "smith": [("attempts", "3", "rounds of repair in one update; 0 for none")],
    "smith.model": [
        ("url", '"http://127.0.0.1:8080/v1"', "a model, for what the rules cannot repair"),
        ("name", '"my-model"', "as that endpoint calls it"),
        ("api", '"openai"', 'or "anthropic"'),
        ("key", '{ env = "MODEL_KEY" }', 'or { file = "PATH" }'),
    ],
    "vessel": [
        ("poll", '"1h"', "how often `lychd serve` looks upstream"),
        ("min_age", '"3d"', "how long a release must have been out"),
        ("window", '"02:00-05:00"', "when it may promote"),
    ],
    "vessel.notify": [("phone", '{ file = "notify-url" }', "an apprise URL, by reference")],
    "consent": [
        ("preauthorize", '["docs", "tests"]', 'promoted unasked; also "patch", with patch_paths'),
        ("expires", "2030-01-01", "the last day on which that holds"),
        ("uses", "10", "how many updates it may promote"),
    ],
}

_OFF_UNLESS_GIVEN = {"smith.model"}


def render(settings: Settings) -> str:
    """Every common key: as detected, or as a commented example."""
    lines = ["# The Codex: how LychD builds, checks and runs this daemon.", "format = 1"]
    for table, keys in _KEYS.items():
        lines += ["", f"# [{table}]" if table in _OFF_UNLESS_GIVEN else f"[{table}]"]
        for key, example, meaning in keys:
            value = settings.get(table, {}).get(key)
            if isinstance(value, dict):
                value = _inline(value)
            line = f"{key} = {tomlkit.item(value).as_string()}" if value else f"# {key} = {example}"
            lines.append(f"{line:<42}  # {meaning}")
    return "\n".join(lines) + "\n"


def merge(text: str, settings: Settings) -> str:
    """The operator's own Codex, with its comments, and with whatever `settings` adds to it."""
    document = tomlkit.parse(text)
    for other in {"branch", "tags"} - settings["upstream"].keys():  # the command line overrode it
        document.get("upstream", {}).pop(other, None)
    _add(document, settings)
    return tomlkit.dumps(document)


def _add(table: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if isinstance(value, dict) and isinstance(table.get(key), dict):
            _add(table[key], value)
        elif isinstance(value, dict) and any(value.values()):
            table[key] = {inner: item for inner, item in value.items() if item}
        elif value and not isinstance(value, dict) and table.get(key) != value:
            table[key] = value


def _inline(values: dict[str, str]) -> object:
    table = tomlkit.inline_table()
    table.update(values)
    return table
