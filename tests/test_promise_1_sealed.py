"""The running service never sees a half-made update."""

from lychd_base.files import tree_digests
from sites import ADD_COLOUR, HOWDY, change, eventually


def test_nothing_that_the_service_uses_changes_before_consent(shop):
    generation = shop.home / "crypt/generations/1"
    before = [tree_digests(generation / part) for part in ("src", "env")]
    shop.get("globals().update(MARK='same process')")
    change(shop.local, {"shop.py": HOWDY, "late.py": "WORD = 'edited'"})
    shop.release({"migrations/2.sql": ADD_COLOUR, "requirements.txt": "six"})

    shop.candidate()

    assert shop.get() == {"version": "1", "greeting": "hello", "items": ["apple"]}
    assert shop.get("MARK") == "same process"
    assert shop.columns() == ["id", "name"]
    assert [tree_digests(generation / part) for part in ("src", "env")] == before
    assert (shop.home / "crypt/current").resolve() == generation
    assert 'VERSION = "1"' in (shop.local / "shop.py").read_text()


def test_the_body_cannot_write_to_its_environment(shop):
    assert shop.get("os.access(os.environ['VIRTUAL_ENV'] + '/lib', os.W_OK)") is False
    assert shop.get("os.access(os.environ['LYCHD_SOURCE'], os.W_OK)") is True


def test_a_cycle_that_is_killed_leaves_no_trace_and_can_be_run_again(shop):
    shop.release()
    shop.configure("body", build="sleep 3600")
    evolving = shop.launch("evolve")
    try:
        eventually((shop.home / "crypt/generations/2").exists, 300)
    finally:
        evolving.kill()
        evolving.wait()
    shop.configure("body", build="")

    assert shop.get()["version"] == "1"
    assert shop.promote()["generation"] == 2
    assert [cycle["state"] for cycle in shop.lychd("log")["cycles"]][:2] == [
        "promoted",
        "interrupted",
    ]
    assert shop.get()["version"] == "2"
    assert not list((shop.home / "snapshots").glob("*anchor*"))
