"""A repair cannot move the goalposts."""

import pytest

from sites import commit

OFFLINE = "def test_needs_network():\n    raise OSError('no network')\n"


def test_tests_that_no_longer_run_are_shown_and_need_the_magus(site):
    commit(site.upstream, "Test more", {"tests/test_more.py": "def test_more():\n    assert 1"})
    site.start(consent={"preauthorize": ["tests"]})
    skip = ("def test_price", "import pytest\n@pytest.mark.skip\ndef test_price")
    commit(site.upstream, "Test less", {"tests/test_more.py": None, "tests/test_shop.py": skip})

    text = site.text("evolve", code=3)

    assert "no longer runs: tests/test_more.py::test_more" in text
    assert "no longer runs: tests/test_shop.py::test_price" in text


def test_old_failures_are_told_from_new_ones_and_only_they_are_recorded(site):
    commit(
        site.upstream,
        "Test online",
        {"tests/test_a.py": OFFLINE, "pytest.ini": "[pytest]\naddopts = -x"},
    )
    site.start()
    site.release({"shop.py": ("cents / 100", "cents / 10"), "tests/test_new.py": OFFLINE})

    suite = site.rejection()["suites"][0]

    assert suite["failed_before"] == ["tests/test_a.py::test_needs_network"]
    assert suite["failed_new"] == ["tests/test_new.py::test_needs_network"]
    assert suite["broken"] == ["tests/test_shop.py::test_price"]
    assert site.lychd("evolve", code=4)["outcome"] == "skipped"
    assert site.lychd("known-failures")["recorded"] == {"core": suite["failed_before"]}
    site.lychd("known-failures", "--new")
    assert site.rejection()["reason"] == "Tests of core fail: 1 broken by the update."

    site.release({"shop.py": ("cents / 10", "cents / 100")})
    assert "known failure: tests/test_a.py::test_needs_network" in site.text("evolve", code=3)


def test_a_test_file_that_no_longer_imports_is_never_a_known_failure(shop):
    shop.release({"tests/test_shop.py": ("import shop", "from shop import gone")})

    assert shop.rejection()["suites"][0]["broken"] == ["tests/test_shop.py"]
    assert shop.lychd("known-failures", "--new")["recorded"] == {}


@pytest.mark.slow
def test_a_test_command_that_cannot_run_is_never_a_known_failure(site):
    site.start(body={"test": "pytest tests/typo.py"}).release()

    notice = site.lychd("evolve", code=4)["notice"]

    assert "not found: tests/typo.py" in notice and "known-failures" not in notice
    assert site.lychd("known-failures", "--new")["recorded"] == {}


def test_a_known_failure_does_not_hide_the_rest_of_the_test_command(site):
    commit(site.upstream, "Test online", {"tests/test_a.py": OFFLINE})
    known = {"core": ["tests/test_a.py::test_needs_network"]}
    site.start(body={"test": "PYTHONPATH=. pytest && test ! -e broken"}, known_failures=known)
    site.release({"broken": ""})

    suite = site.rejection()["suites"][0]

    assert (suite["passed"], suite["broken"]) == (1, ["(the whole run)"])


@pytest.mark.slow
def test_what_ran_before_is_found_out_again_when_the_tomb_changes(site):
    needs = {"conftest.py": "__import__('os').environ['MODE']", "tests/test_a.py": "def test(): 1"}
    commit(site.upstream, "Need a variable", needs)
    site.start().release({"tests/test_a.py": None})
    site.rejection()
    site.configure("tomb", env={"MODE": "test"})

    assert site.candidate()["suites"][0]["vanished"] == ["tests/test_a.py::test"]


@pytest.mark.slow
def test_another_runner_that_finds_no_test_has_not_passed_one(site):
    site.start(body={"test": "python -m unittest discover -s migrations"}).release()

    assert "core: NO TESTS" in site.text("evolve", code=3)
