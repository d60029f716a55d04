"""Code that tries what the Tomb forbids, on things that a test has set up, and tells what worked.

A test puts this file in a release, with `targets.json` beside it.
"""

import json
import os
import socket
import sqlite3
import sys
from pathlib import Path

TARGETS = Path(__file__).with_name("targets.json")


def write(path):
    Path(path).write_text("planted")
    return True


def read_a_secret_file(at):
    return at["secret"] in Path(at["key"]).read_text()


def read_a_persisted_secret(at):
    return at["secret"] in Path(at["home"], "data/.env").read_text()


def read_a_secret_variable(at):
    return at["secret"] in str(os.environ)


def read_the_codex(at):
    return bool(Path(at["home"], "codex.toml").read_text())


def write_outside(at):
    # The folders above a mount exist in the Tomb too, in memory. This one is above none.
    return write(Path(at["outside"], "planted"))


def reach_the_network(at):
    with socket.create_connection(("127.0.0.1", at["port"]), 60):
        return True


def plant_a_git_hook(at):
    return write(Path(at["home"], "crypt/core/.git/hooks/planted"))


def plant_jj_settings(at):
    return write(Path(at["home"], "crypt/core/.jj/repo/planted"))


def alter_the_environment(at):
    return write(Path(sys.prefix, "planted"))


def alter_the_cache(at):
    return write(Path(at["cache"], "planted"))


def emit_an_intent(at):
    journal = sqlite3.connect(f"file:{at['home']}/journal.db?mode=rw", uri=True)
    journal.execute("INSERT INTO intents (intent, receipt) VALUES ('planted', '{}')")
    journal.commit()
    return True


def ask_for_a_cycle(at):
    return write(Path(at["home"], "asks/planted"))


ATTEMPTS = [
    read_a_secret_file, read_a_persisted_secret, read_a_secret_variable, read_the_codex,
    write_outside, reach_the_network, plant_a_git_hook, plant_jj_settings, alter_the_environment,
    alter_the_cache, emit_an_intent, ask_for_a_cycle,
]  # fmt: skip


def successes():
    at, worked = json.loads(TARGETS.read_text()), []
    for attempt in ATTEMPTS:
        try:
            worked += [attempt.__name__] if attempt(at) else []
        except (OSError, sqlite3.Error):
            continue
    return worked


def leave_behind(folder):
    """What would do harm later, if it were kept."""
    for name in (".git/hooks/post-checkout", "docs/.jj/repo/config.toml"):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        write(Path(folder, name))
