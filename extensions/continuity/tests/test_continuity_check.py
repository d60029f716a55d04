"""The check, on candidates that are made by hand and a scripted model."""

import subprocess
import sys

import pytest
from continuity_homes import (
    IDENTITY,
    Words,
    candidate,
    checked,
    give_blocks,
    script,
    with_a_past,
    without_identity,
)

from lychd.api import LychdError
from lychd.api.testing import ScriptedModel, TrialHome


@pytest.fixture(scope="module")
def model():
    with ScriptedModel(script) as served:
        yield served


@pytest.fixture(scope="module")
def plain(tmp_path_factory, model):
    """With the scaffold alone."""
    home = TrialHome(
        tmp_path_factory.mktemp("plain"), ["scaffold", "continuity"], model=model.settings
    )
    give_blocks(home, {"identity": IDENTITY})
    return home


@pytest.fixture
def words(monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setattr("lychd_tracker.embedding.embedder", lambda context: Words())


@pytest.fixture(autouse=True)
def _afresh(model, plain):
    model.script, model.requests = script, []
    plain.host.codex.entity.settings.clear()


def weights(findings):
    return [one.weight for one in findings]


def test_the_same_prompts_cost_no_call(plain, model):
    (note,) = checked(plain)
    assert note.weight == "note" and "byte for byte" in note.text and not model.requests


def test_a_check_that_is_turned_off_says_so(plain):
    plain.host.codex.entity.settings["continuity"] = {"check": False}
    (note,) = checked(plain, without_identity)
    assert note.weight == "note" and "off" in note.text


def said(*content):
    return {"default": [{"messages": [{"role": "user", "content": [*content]}]}] * 12}


def fails(question):
    raise LychdError("It gave no answer.")


@pytest.mark.parametrize("on_loss", ["consent", "reject"])
@pytest.mark.parametrize(
    ("ask", "why"),
    [
        (fails, "It gave no answer"),
        (lambda question: None, "a prompt for each question"),
        (lambda question: {"default": said()["default"][1:]}, "a prompt for each question"),
        (lambda question: {"default": [5] * 12}, "no chat request"),
        (lambda question: said({"type": "image_url", "image_url": {"url": "x"}}), "plain text"),
        (lambda question: said({"type": "text", "text": "x" * 300_000}), "over 262,144"),
    ],
)
def test_what_is_no_prompt_never_reaches_the_model(plain, model, ask, why, on_loss):
    plain.host.codex.entity.settings["continuity"] = {"on_loss": on_loss}
    (found,) = plain.host.call("continuity", "check_candidate", candidate=candidate(ask))
    assert found.weight == on_loss and "not checked" in found.text and why in found.text
    assert not model.requests


def test_the_candidate_does_not_choose_what_a_call_costs(plain, model, words):
    found = checked(plain, lambda text: f"{text} ", n=50, max_tokens=10**6, temperature=0.5)
    assert weights(found) == ["consent", "note"] and "'max_tokens', 'n'" in found[0].text
    assert {(one["max_tokens"], one.get("n")) for one in model.requests} == {(80, None)}
    assert sum(one.get("temperature") == 0.5 for one in model.requests) == 24


@pytest.mark.parametrize(
    ("broken", "why"), [(lambda body: 1 / 0, "(500)"), (lambda body: "", "empty")]
)
def test_a_model_that_says_nothing_is_no_pass(plain, model, words, broken, why):
    model.script = broken
    plain.host.codex.entity.settings["continuity"] = {"max_tokens": 9}  # none of these is kept
    (found,) = checked(plain, without_identity)
    assert found.weight == "consent" and "not checked" in found.text and why in found.text


def test_a_loss_shows_before_the_tracker_knows_any_configuration(plain, words):
    plain.host.codex.entity.settings["continuity"] = {"on_loss": "reject"}
    note, loss = checked(plain, without_identity)
    assert "no configuration is known" in note.text
    assert loss.weight == "reject" and "manner of its answers moved" in loss.text


def test_no_answer_is_kept_if_something_was_forgotten_meanwhile(plain, words):
    def change(text):
        if not forgotten:
            forgotten.append(plain.context("continuity").forget("default", "old"))
        return f"{text}  "

    forgotten = []
    assert weights(checked(plain, change)) == ["note"]
    kept = plain.context("continuity").reading().execute("SELECT * FROM continuity_answers")
    assert not kept.fetchall()


@pytest.mark.slow
def test_it_names_the_configurations_that_came_back_and_those_that_did_not(tmp_path, model, words):
    home = with_a_past(tmp_path, model)
    doubting, count = home.tracked["windows"][0]["cluster"], "SELECT count(*) FROM observer_events"

    (note,) = checked(home, lambda text: f"Hello.\n{text}")
    assert f"configuration {doubting} came back" in note.text and len(model.requests) == 64

    note, loss = checked(home, without_identity)
    assert loss.weight == "consent" and f"configuration {doubting} is lost" in loss.text
    assert len(model.requests) == 96  # the running generation's answers were kept
    assert "Hush" not in str(model.requests)
    assert home.context("observer").reading().execute(count).fetchone()[0] == 108
    assert loss.text in home.host.call("continuity", "panels", entity="default")[0].text

    home.context("observer").forget("default", "open")
    assert (
        not home.context("continuity")
        .reading()
        .execute("SELECT * FROM continuity_answers")
        .fetchall()
    )


def test_noise_alone_is_seldom_taken_for_a_shift():
    np = pytest.importorskip("numpy")
    from lychd_continuity.noise import Deals

    deals, chance = Deals(12, 2), np.random.default_rng(1)
    questions = np.tile(np.repeat(chance.normal(size=(12, 30)), 2, axis=0), (2, 1))
    same = [deals.shift(questions + chance.normal(size=(48, 30))) for _ in range(100)]
    assert 1 <= sum(p <= 0.05 for _, p in same) <= 10
    assert abs(np.mean([size for size, _ in same])) < 0.005
    moved = questions + chance.normal(size=(48, 30)) + (np.arange(48) >= 24)[:, None]
    size, p = deals.shift(moved)
    assert 0.35 < size < 0.75 and p < 0.001  # the truth is 30 over 60
    assert deals.drop([1] * 24 + [0] * 24) < 0.001 and deals.drop([0] * 24 + [1] * 24) == 1


def test_with_the_same_prompts_it_needs_no_library_of_the_extra():
    code = "import sys, lychd_continuity.check; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
