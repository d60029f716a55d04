"""The Codex's keys for images and for the Tomb's back end."""

import os
from pathlib import Path

import pytest

from lychd import codex
from lychd_base.errors import LychdError
from lychd_tomb import engine


def parse(text):
    return codex.parse(
        f'[upstream]\nurl = "/upstream"\nbranch = "main"\n{text}', Path("codex.toml")
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[forge]\nbase = "python\\nRUN false"', "`forge.base` must be the name of an image"),
        ('[forge]\nengine = "tcp://host:2375"', "`forge.engine` must be the absolute path"),
        ('[forge]\ncontainerfile = "../Containerfile"', "without `..`"),
        ('[forge]\ncontainerfile = "/Containerfile"', "must be a path within the sources"),
        ('[forge]\ncontainer = true\n[host]\nunit = "a.service"', "does not go with .* `unit`"),
        ('[tomb]\nbackend = "podman"', "'bubblewrap' or 'container'"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(LychdError, match=said):
        parse(text)


def test_a_socket_can_be_given_as_docker_spells_it():
    assert parse('[tomb]\nengine = "unix:///my/engine.sock"').tomb.engine == "/my/engine.sock"


def test_only_what_an_image_holds_calls_for_a_new_generation():
    plain = parse("").build_digest

    assert parse('[forge]\nengine = "/a"\n[tomb]\nbackend = "container"').build_digest == plain
    assert parse("[forge]\ncontainer = true").build_digest != plain


@pytest.mark.parametrize(("user", "folder"), [(0, "/run"), (1000, "/run/user/1000")])
def test_the_default_socket_is_the_users_own_podman(monkeypatch, user, folder):
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    monkeypatch.setattr(os, "geteuid", lambda: user)

    assert engine.default_socket() == Path(folder, "podman/podman.sock")
