"""`init` in a home where an entity lives already."""

from contextlib import closing

import pytest

from lychd.home import Home
from lychd.journal import Journal
from lychd.setup.claiming import whole_or_nothing
from lychd_base.errors import LychdError
from sites import change, eventually

KEPT = {f"{name}/mine": name for name in ("run", "logs", "entity", "wards", "ceremonies")}


def test_a_secret_that_its_codex_names_may_lie_in_it_but_not_where_init_clears(tmp_path):
    home, codex = Home(tmp_path), '[entities.ada]\ntoken = {{ file = "{}" }}\n'
    change(tmp_path, {"codex.toml": codex.format("keys/ada"), "keys/ada": "mine"})

    with whole_or_nothing(home):
        assert home.crypt.exists()

    (tmp_path / "keys").rename(tmp_path / "snapshots")
    change(tmp_path, {"codex.toml": codex.format("snapshots/ada")})
    with pytest.raises(LychdError, match="is not empty"), whole_or_nothing(home):
        pass
    assert (tmp_path / "snapshots/ada").read_text() == "mine"


@pytest.mark.slow
def test_it_outlives_an_init_that_fails_is_killed_or_succeeds(site):
    change(site.home, {**KEPT, "codex.toml": "[smith]\nattempts = 7\n"})
    with closing(Journal(site.home / "journal.db")) as journal:
        journal.set_fact("mine", 1)

        assert "no branch" in site.text("init", site.upstream, "--branch", "mian", code=1)
        assert not (site.home / "crypt").exists()
        killed = site.launch(
            "init", site.upstream, "--codex", site.codex(body={"build": "sleep 99"})
        )
        eventually((site.home / "crypt/generations/1").exists)
        killed.kill()
        killed.wait()
        assert journal.fact("bases") is None
        site.lychd("init", site.upstream, "--codex", site.codex())

        assert (journal.fact("mine"), [*journal.fact("bases")]) == (1, ["core"])
    assert {name: (site.home / name).read_text() for name in KEPT} == KEPT
    assert "attempts = 7" in (site.home / "codex.toml").read_text()
    assert "a LychD home already" in site.text("init", site.upstream, code=1)
