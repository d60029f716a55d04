"""`init` in a home where an entity lives already."""

from contextlib import closing

import pytest

from lychd.journal import Journal
from sites import change, eventually

KEPT = {f"{name}/mine": name for name in ("run", "logs", "entity", "wards", "ceremonies")}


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
