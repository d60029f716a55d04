"""Memory with its vectors in a real PostgreSQL, which has pgvector from conda-forge."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import lychd_observer as observer
from lychd.api import LychdError
from lychd.api.testing import TrialHome
from lychd_base import tools
from lychd_observer import Observed

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(monkeypatch):
    import clusters

    with tempfile.TemporaryDirectory(prefix="lychd-pgvector-") as folder:
        Path(folder).chmod(0o755)  # under root, the server runs as another user
        tools.install("postgresql >=18,<19", prefix := Path(folder) / "programs")
        tools.install("pgvector ==0.8.1", apart := Path(folder) / "pgvector")
        for path in [*apart.glob("lib/vector.so"), *apart.glob("share/extension/vector*")]:
            shutil.copy(path, prefix / path.relative_to(apart))
        monkeypatch.setattr(clusters.programs, "find", lambda *_: prefix / "bin")
        monkeypatch.setenv("PGPASSWORD", clusters.PASSWORD)
        with closing(clusters.Cluster()) as cluster:
            cluster.add_role("keeper")
            cluster.sql("CREATE DATABASE shop OWNER keeper")
            yield cluster


def test_pgvector_finds_by_meaning_and_follows_forgetting_and_restores(
    cluster, tmp_path, monkeypatch
):
    from lychd_memory import search

    monkeypatch.setattr("lychd_memory.shortlist.ALL", 0)
    settings = {"memory": {"postgres": cluster.url()}}
    home = TrialHome(tmp_path, ["observer", "memory"], settings=settings)
    context, question = home.context("memory"), "Which medicine did the doctor give?"

    def say(thread, *texts):
        said = [Observed("default", thread, "user", t, f"{thread}{n}") for n, t in enumerate(texts)]
        observer.record(context, said)
        home.tick()

    def recalled():
        return search.recall(context, "default", question, 5)[0].id

    def copied():
        ((table,),) = cluster.sql(
            "SELECT tablename FROM pg_tables WHERE tablename ~ 'lychd'", "shop"
        )
        return cluster.sql(f"SELECT position, stamp FROM {table} ORDER BY 1", "shop")

    def held():
        return [*map(tuple, context.reading().execute("SELECT position, stamp FROM memory_traces"))]

    say("health", *["Hello there, how are you?"] * 5, "A physician prescribed antibiotics.")
    assert "CREATE EXTENSION" in home.run("memory", "show", code=1)
    # It shares no word with the question, and is too old to be looked at for being new.
    say("bus", *(f"My bus {n} idles." for n in range(400)))
    assert recalled() != "health5"
    cluster.sql("CREATE EXTENSION vector", "shop")
    home.tick()
    assert recalled() == "health5" and len(copied()) == 406
    saved = home.save()
    say("undone", "Tulips bloom.", "So do roses.")
    home.restore(saved)
    say("later", "Herons fish.")
    assert copied() == held()
    cluster.stop()
    with pytest.raises(LychdError, match="Not every extension has forgotten"):
        context.forget("default", "health")
    cluster.start()
    assert recalled() != "health5"
    assert copied() == held() and len(held()) == 401
