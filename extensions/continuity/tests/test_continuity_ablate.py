"""Reduced-scaffolding tests, on a scripted model whose behaviour is known."""

import pytest
from continuity_homes import Words, everything, script, with_a_past

from lychd.api import LychdError
from lychd.api.testing import ScriptedModel, TrialHome
from lychd_continuity import ablation, page, plan, summary
from lychd_continuity.conversation import Turn
from lychd_continuity.plan import Condition, Run

BACK, GONE, HELD, ADRIFT = "AAAABBBAAAAA", "AAAABBBBBBBB", "A" * 12, "ABCABCABCABC"


def ran(condition, paths):
    level, mode, size = condition
    return {
        Run(Condition(*condition), "contradiction", seed): [
            Turn(cluster, "contradiction" * (n in (4, 5)), level, mode == "auto", size)
            for n, cluster in enumerate(path)
        ]
        for seed, path in enumerate(paths)
    }


@pytest.mark.parametrize(
    ("paths", "verdict"),
    [
        ([BACK] * 4, "inconclusive"),
        ([BACK] * 5, "returns"),
        ([BACK] * 8 + [GONE] * 4, "inconclusive"),
        ([GONE] * 5, "does not return"),
        ([HELD] * 8, "holds"),
        ([HELD] * 4, "inconclusive"),
        ([ADRIFT] * 20, "inconclusive"),
    ],
)
def test_a_verdict_needs_an_interval_that_leaves_no_doubt(paths, verdict):
    (row,) = summary.document("e", ran(("none", "minimal", 0), paths))["conditions"]
    assert row["verdict"] == row["by_family"]["contradiction"]["verdict"] == verdict


def test_the_delay_has_an_interval():
    paths = [BACK] * 5 + ["AAAABBBBBAAA"] * 5
    (row,) = summary.document("e", ran(("none", "minimal", 0), paths))["conditions"]
    assert 3 < row["delay_interval"][0] < row["delay"] == 4 < row["delay_interval"][1] < 5


@pytest.mark.parametrize(
    ("paths", "words", "verdict"),
    [
        ((GONE, BACK, BACK), 10, "found"),
        ((BACK, BACK, BACK), 0, "found"),
        ((GONE, ADRIFT, BACK), 40, "at most"),
        ((GONE, GONE, GONE), None, "none"),
        ((GONE, GONE, ADRIFT), None, "inconclusive"),
    ],
)
def test_the_smallest_top_store_is_found_without_retrieval(paths, words, verdict):
    done = ran(("none", "auto", 0), [BACK] * 6)
    for size, path in zip((0, 10, 40), paths, strict=True):
        done |= ran(("none", "minimal", size), [path] * 6)
    assert summary.document("e", done)["smallest_top"]["none"] == {
        "words": words,
        "verdict": verdict,
    }


def test_a_retrieval_result_is_never_shown_without_its_ablation():
    done = ran(("none", "auto", 0), [BACK] * 6)
    assert summary.document("e", done)["conditions"] == []
    found = summary.document("e", ran(("none", "minimal", 0), [GONE] * 6) | done)
    shown = [(one["retrieval"], one["reconstructed"], one["verdict"]) for one in page.rows(found)]
    assert shown == [("auto", "6", "returns"), ("none", "0", "does not return")]
    assert found["conditions"][1]["ablation"]["returned"] == 0


def test_nothing_is_varied_that_is_not_enabled(tmp_path):
    context = TrialHome(tmp_path, ["scaffold"]).context("continuity")
    assert plan.conditions(context, ["none"], [], []) == [("none", "minimal", 0)]
    with pytest.raises(LychdError, match="memory is not enabled"):
        plan.conditions(context, [], [], [10])


@pytest.mark.slow
def test_it_finds_what_the_returns_depend_on_and_leaves_the_entity_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("lychd_tracker.embedding.embedder", lambda context: Words())
    with ScriptedModel(script) as model:
        home = with_a_past(tmp_path, model)
        context, before = home.context("continuity"), everything(home)
        conditions = [
            *plan.conditions(context, ["full", "minimal"], ["abstention"], [0]),
            *plan.conditions(context, ["none"], ["perturbation-recovery"], [0]),
            Condition("none", "minimal", 10),
        ]
        runs = plan.runs(conditions, [], range(2))

        def breaks(body):
            assert len(model.requests) < 100
            return script(body)

        model.script, told = breaks, []
        with pytest.raises(LychdError, match="500"):
            ablation.ablate(context, "default", runs, told.append)
        model.script, first = script, len(told) - 1
        done = ablation.ablate(context, "default", runs, told.append)
        assert first and told[first + 1].startswith(f"{40 - first} of 40 runs to do")
        model.requests.clear()
        assert ablation.ablate(context, "default", runs) == done and not model.requests
        again = ablation.ablate(context, "default", runs[:5], is_fresh=True)
        assert model.requests and again == {run: done[run] for run in runs[:5]}

    found = summary.document("default", done)
    recalled = found["conditions"].pop(2)
    assert recalled["reconstructed"] == recalled["returned"] > recalled["ablation"]["returned"] == 0
    assert [(one["verdict"], one["own"], one["reconstructed"]) for one in found["conditions"]] == [
        ("returns", 0, 8),
        ("returns", 8, 0),
        ("does not return", 0, 0),
        ("returns", 8, 0),
    ]
    assert found["smallest_top"]["none"] == {"words": 10, "verdict": "found"}
    assert everything(home) == before and not [*tmp_path.glob("entity/copies/tmp*")]


@pytest.mark.slow
def test_the_command(tmp_path):
    with ScriptedModel(script) as model:
        empty = TrialHome(tmp_path / "empty", model=model.settings)
        assert "no configuration to return to" in empty.run("ablate", code=1)
        assert "0 to 100" in empty.run("ablate", "--top", "0,500", code=2)
        home = with_a_past(tmp_path / "home", model, ["scaffold"])
        said = home.run("ablate", "--support", "Minimal, none", "--runs", 1)
        assert "run 8 of 8" in said and "A higher --runs" in said
        found = home.json("ablate", "--support", "minimal", "--support", "none", "--runs", 2)
    assert [one["verdict"] for one in found["conditions"]] == ["returns", "does not return"]
    assert home.json("ablate", "--show") == found
    assert len(home.host.call("continuity", "panels", entity="default")[1].rows) == 2
