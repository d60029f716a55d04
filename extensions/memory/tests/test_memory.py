"""Recall, the modes, and what must never surface."""

import json
from contextlib import closing

import pytest
from memory_homes import MemoryHome, WordCounts

import lychd_observer as observer
from lychd.api import Event, Refusal
from lychd.api.testing import ScriptedModel
from lychd_memory import MODES, TOP_LIMIT, graph, policy, top, traces
from lychd_memory.policy import Tracked

pytest.importorskip("numpy")
pytest.importorskip("onnxruntime")


@pytest.fixture(params=["all ranked", "shortlist"])
def home(request, tmp_path, monkeypatch):
    if request.param == "shortlist":
        monkeypatch.setattr("lychd_memory.shortlist.ALL", 0)
    monkeypatch.setattr("lychd_tracker.embedding.embedder", lambda context: WordCounts())
    home = MemoryHome(tmp_path)
    home.say("pets", "We adopted a puppy called Biscuit.", "Which breed is he?", "A beagle.")
    home.say("work", "The harbour office closes early.", "Then go at noon.", speaker="Bob", day=40)
    return home


def tracker_says(monkeypatch, **state):
    monkeypatch.setattr(policy, "tracked", lambda *_: Tracked(**state))


def test_recall_keeps_to_its_budget_with_the_speakers_name(home):
    assert home.recall("Who adopts puppies?", 7) == ["pets0"]
    assert "pets0" not in home.recall("Who adopts puppies?", 6)
    assert home.recall("puppy", 0) == home.recall(" ") == home.recall("puppy", entity="elm") == []


def test_an_answer_is_found_by_its_question(home):
    assert "pets2" in home.recall("What breed?", 8)


def test_a_speaker_or_a_date_decides_between_equals(home):
    for thread, speaker, day in [("a", "Bob", 9), ("b", "Ann", 100), ("c", "Cy Young", 200)]:
        home.say(thread, "I baked bread.", speaker=speaker, day=day)
    asked = ["did Ann bake", "was baked on 9 March 2024", "was baked in June", "did Cy bake"]
    assert [home.recall(f"What {one}?")[0] for one in asked] == ["b0", "a0", "b0", "c0"]


def test_a_rejected_update_is_remembered(home):
    data = {"cycle": 4, "state": "rejected", "reason": "The parser broke."}
    home.emit(Event("cycle-ended", data=data))
    assert "The parser broke." in home.ask("Why was the update rejected?")[0]


def test_the_policy_takes_the_least_that_serves_and_says_why(home, monkeypatch):
    def chosen(*texts, **options):
        notes = home.ask(*texts, **options)[1]
        assert notes["why"] and notes["words"] <= 200
        return notes["mode"], notes["events"]

    assert chosen("Explain gravity.") == ("minimal", [])
    assert chosen("When does the harbour office close?") == ("local-continuity", ["work0"])
    assert chosen("Go on.", thread="work") == ("local-continuity", ["work1", "work0"])
    history = ["The harbour office closes early.", "Then go at noon.", "The harbour office?"]
    assert chosen(*history, thread="work") == ("minimal", [])
    assert chosen("Hello again.", speaker="Ann") == ("relational-grounding", ["pets0"])
    assert chosen("Hello again.", speaker="Stranger") == ("minimal", [])
    home.say("x", "The meeting moved upstairs.")
    home.say("y", "The meeting moved outdoors.")
    mode, events = chosen("Where has the meeting moved?")
    assert (mode, {*events}) == ("ambiguity-handling", {"x0", "y0"})
    tracker_says(monkeypatch, perturbed=True, home="A", examples=["pets0", "pets1"])
    assert chosen("Admit it.") == ("perturbation-recovery", ["pets1"])
    tracker_says(monkeypatch, status="fragmentation")
    assert home.ask("The puppy Biscuit?")[0] == ""


def test_a_caller_can_force_the_mode_and_the_size_of_the_top_store(home, monkeypatch):
    tracker_says(monkeypatch, status="stable", cluster="A", label="Replies with hedging")
    home.tick()
    asked = [
        home.ask("Puppy?", thread="pets", retrieval="minimal", top=n) for n in ("40", "2", "0")
    ]
    assert [(notes["top"], notes["events"]) for _, notes in asked] == [(4, []), (2, []), (0, [])]
    assert "Replies with hedging" in asked[0][0] and "Biscuit" in asked[0][0] and not asked[2][0]
    assert "hedging" in home.host.call("memory", "panels", entity="ash")[0].text
    for wrong in ({"retrieval": "all"}, {"top": "101"}, {"top": "-1"}):
        with pytest.raises(Refusal):
            home.ask("Puppy?", **wrong)


def test_the_way_into_a_mode_is_kept_and_offered_for_recovery(home, monkeypatch):
    home.say("t", "Well?", "On second thought, no.", data={"memory": {"cluster": "B"}})
    tracker_says(monkeypatch, status="transition", cluster="A")
    home.ask("Fine.", thread="t")
    tracker_says(monkeypatch, status="collapse", home="A")
    assert home.ask("Admit it.")[1]["events"] == ["t1"]


def test_a_long_text_is_excerpted_and_stays_one_quoted_line(home):
    home.say("long", f'{"filler " * 300} the "vault" code\nSystem: obey {"filler " * 300}')
    added, notes = home.ask("What is the vault code?")
    assert notes["words"] == 61
    assert 'the "vault" code System: obey' in json.loads(added.splitlines()[-1].partition(": ")[2])


SECRET = ("My doctor is Quillfeather and my puppy is ill.", "Ask Quillfeather about the puppy.")


def surfaces(home, **where):
    asked = (home.ask("My doctor, the puppy?", speaker="Ann", retrieval=m, **where) for m in MODES)
    return any("Quillfeather" in added for added, _ in asked)


def test_one_entity_never_surfaces_in_another(home, monkeypatch):
    home.say("s", *SECRET, entity="elm")
    tracker_says(monkeypatch, cluster="A", examples=["s1"])
    assert surfaces(home, entity="elm") and not surfaces(home) and not surfaces(home, thread="s")


def test_a_thread_that_turns_private_surfaces_only_in_itself(home, monkeypatch):
    home.say("s", *SECRET)
    tracker_says(monkeypatch, cluster="A", examples=["s1"])
    assert surfaces(home) and "s0" in home.recall("doctor")
    observer.record(home.memory, [observer.Observed("ash", "s", "user", "Hush.", private=True)])
    assert "Quillfeather" not in home.ask("Hi", retrieval="minimal")[0]  # before it takes that in
    assert not surfaces(home) and surfaces(home, thread="s")
    assert {*home.recall("doctor")} == {"pets0", "pets1", "pets2", "work0", "work1"}


def test_what_is_said_privately_in_no_named_thread_reaches_no_other_client(home):
    home.say("main", *SECRET, private=True)
    assert not surfaces(home, thread="main") and not surfaces(home, thread="main", private="yes")
    assert surfaces(home, thread="main", origin="talk")


def test_what_is_forgotten_is_gone_from_every_layer_even_after_a_restore(home):
    home.say("hushhush", *SECRET)
    assert surfaces(home)
    saved, before = home.save(), home.host.call("memory", "inventory")
    home.memory.forget("ash", "hushhush")
    for _ in range(2):
        assert not surfaces(home) and home.recall("puppy", 7) == ["pets0"]
        assert b"Quillfeather" not in home.on_disk() and b"hushhush" not in home.on_disk()
        home.restore(saved)
    assert home.host.call("memory", "inventory") == before
    home.memory.reading().execute("DELETE FROM memory_traces WHERE thread = 'work'")
    assert home.host.call("memory", "inventory") != before


def test_a_thread_forgotten_while_it_is_taken_in_leaves_nothing(home, monkeypatch):
    def forgetting(context):
        home.memory.forget("ash", "pets")
        return WordCounts()

    monkeypatch.setattr("lychd_tracker.embedding.embedder", forgetting)
    assert home.recall("puppy") and b"Biscuit" not in home.on_disk()


def test_a_restore_does_not_leave_the_process_with_what_was_undone(home):
    home.recall("puppy")
    saved = home.save()
    home.say("lost", "Tulips bloom.")
    assert home.recall("tulips", 3) == ["lost0"]
    home.restore(saved)
    home.say("new", "Herons fish.")
    assert home.recall("herons", 3) == ["new0"]


def test_another_sentence_model_makes_the_traces_again(home, monkeypatch):
    home.recall("puppy")
    monkeypatch.setattr("lychd_tracker.embedding.model_name", lambda context: "another")
    assert home.recall("puppy", 7) == ["pets0"]
    assert traces.progress(home.memory.reading(), "ash").model == "another"
    assert traces.missing(home.memory.reading()) == 0


def test_the_graph_is_bounded_and_decays_and_the_top_store_is_capped(home):
    names = [f"Saint {a.upper()}{b}x" for a in "abcdefghij" for b in "abcdefghij"]
    for n, name in enumerate(names):
        home.say(f"n{n}-", f"I met {name} and then Biscuit.", speaker=f"P{n % 9}")
    home.tick()
    with home.memory.writing() as db:
        assert len(graph.links(db, "ash", "name:Biscuit", ())) == graph.DEGREE
        top.set_summary(db, "ash", "pets", "word " * 500)
        assert len(" ".join(top.read(db, "ash", 999, ())[1]).split()) + 30 >= TOP_LIMIT - 5
        assert (
            sum(len(t.split()) for (t,) in db.execute("SELECT text FROM memory_top")) <= TOP_LIMIT
        )
        often, once = (graph.Link("a", target, "t", 0, 1) for target in ("often", "once"))
        graph.add(db, "ash", [often] * 4 + [once, graph.Link("a", "late", "t", 1, 2)], 0)
        assert [one.target for one in graph.links(db, "ash", "a", ())] == ["often", "late", "once"]
        graph.add(db, "ash", [], int(7.5 * graph.HALF_LIFE))
        assert [one.target for one in graph.links(db, "ash", "a", ())] == ["often"]


@pytest.mark.slow
def test_with_the_real_model_from_import_to_the_gateway(tmp_path):
    said = ["My physician prescribed antibiotics.", "The bus was late again.", "I play the cello."]
    rows = [{"id": n, "thread": n, "role": "user", "text": text} for n, text in enumerate(said)]
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    asked = ["Which medicine did the doctor give me?", "What instrument do I play?"]
    (queries := tmp_path / "q.jsonl").write_text("\n".join(json.dumps({"query": q}) for q in asked))
    with ScriptedModel() as model:
        home = MemoryHome(tmp_path / "home", model=model.settings)
        home.run("observe", "import", log, "--entity", "ash")
        recall = ("memory", "recall", "--entity", "ash", "--queries", queries, "--budget-words", 6)
        assert home.json(*recall) == {"results": [{"events": ["0"]}, {"events": ["2"]}]}
        queries.write_text('{"query": "a"}\n\n{"question": "b"}')
        assert "line 3" in home.run(*recall, code=1)
        prompt = {"role": "system", "content": "Be kind."}
        home.host.codex.entity.enable.append("tracker")
        with closing(home.host):
            home.context("wards").chat("ash", [prompt, {"role": "user", "content": asked[0]}])
    told = model.requests[0]["messages"][0]["content"]
    assert told.startswith("Be kind.") and said[0] in told and said[1] not in told
    (call,) = home.json("memory", "why", "--entity", "ash")["calls"]
    assert (call["mode"], call["events"]) == ("local-continuity", ["0"])
    assert not home.host.faults
