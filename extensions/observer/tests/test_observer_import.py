"""Files as they are really saved give the same events, or a message that names the line."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

import lychd_observer as observer
from lychd.api import LychdError
from lychd.api.testing import TrialHome
from lychd_observer import Observed, store
from lychd_observer.exporting import as_line
from lychd_observer.importing import import_file
from lychd_observer.rows import Reading

CLEAN = (
    "id,thread,role,time,text\n"
    '1,garden,user,2024-03-05 09:15,"Roses, Zoë?"\n'
    '2,garden,entity,2024-03-25 18:00,"Not\nyet"\n'
)
EARLY, LATE = (datetime(2024, 3, *at, tzinfo=UTC).timestamp() for at in [(5, 9, 15), (25, 18)])
RIGHT = [("1", "garden", "user", EARLY, "Roses, Zoë?"), ("2", "garden", "entity", LATE, "Not\nyet")]


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    return TrialHome(tmp_path_factory.mktemp("home")).context("observer")


@pytest.fixture
def load(context, tmp_path):
    def load(content, name="log.txt", **how):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return import_file(context, tmp_path / name, Reading(**how))[0]

    with context.writing() as db:
        for entity in observer.entities(context):
            store.delete(db, entity, None)
    return load


def held(context, *fields):
    fields = fields or ("id", "thread", "role", "time", "text")
    return [tuple(getattr(e, name) for name in fields) for e in observer.events(context, "default")]


def timed(early, late):
    return CLEAN.replace("2024-03-05 09:15", early).replace("2024-03-25 18:00", late)


def lines(*values):
    return "".join(f"{json.dumps(one)}\n" for one in values)


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


OWN = [dict(zip(("id", "thread", "role", "time", "text"), row, strict=True)) for row in RIGHT]
SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("; Z", ", Z"),
    "tabs": CLEAN.replace(",", "\t").replace("\t Z", ", Z"),
    "title and empty rows": "Our chats,,\n\n" + CLEAN.replace("\n2", "\n,,,,\n\n2") + ",,,,\n",
    "other names": CLEAN.replace("id,thread,role,time,text", "ID, Chat ID,ROLE,Date,Content,")
    .replace("user", " User ").replace("entity", "ASSISTANT"),
    "day first": timed("05/03/2024 09:15", "25/03/2024 18:00"),
    "month first": timed("03/05/24 09:15", "3/25/24 18:00"),
    "dots": timed("5.3.2024 09:15", "25.03.2024 18:00"),
    "dots in the clock": timed("5.3.2024 9.15", "25.03.2024 18.00.00"),
    "no signs": timed("202403050915", "20240325180000"),
    "day fractions": timed("45356,0.38541667", "45376,0.75").replace("time", "date,time"),
    "two columns with dots": timed("5.3.2024,09.15", "25.3.2024,1800").replace("time", "date,time"),
    "day numbers": timed("45356.38541667", '"45376,75"'),
    "epoch": timed(f"{EARLY:.0f}", f"{LATE * 1000:.0f}"),
    "offsets": timed("2024-03-05T10:15+01:00", "2024-03-25T18:00:00Z"),
    "two columns": CLEAN.replace("time", "date,time").replace(" 09", ",09").replace(" 18", ",18"),
    "newest first": "".join(CLEAN.splitlines(True)[n] for n in (0, 2, 3, 1)),
    "json lines": "\n" + lines(OWN[0] | {"id": 1}, {k.title(): v for k, v in OWN[1].items()}),
    "json list": json.dumps(OWN, indent=1),
}  # fmt: skip


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_imports_like_the_clean_one_and_only_once(context, load, content):
    assert (load(content), load(content), held(context)) == (2, 0, RIGHT)


def test_dates_in_words(context, load):
    pytest.importorskip("dateutil")
    load(timed('"9:15 am on 5 March, 2024"', "3/25/2024 6:00 PM"))
    assert held(context) == RIGHT
    zoned = timed(
        "Tue Mar 05 2024 10:15:00 GMT+0100 (Central European Time)", "2024-03-25 13:00 UTC-5"
    )
    load(zoned.replace("\n1,", "\n3,").replace("\n2,", "\n4,"))
    assert held(context, "time")[2:] == [(EARLY,), (LATE,)]
    for partial in ("March 5", "09:15", "5 March 2024 09:15 CST", "soon", "31/02/2024"):
        with pytest.raises(LychdError, match=r"line 2: .* is not a date"):
            load(timed(partial, ""))


def test_options_settle_what_a_file_leaves_open(context, load):
    content = timed("03/05/2024 10:15", "").encode("cp1252")
    load(
        content, dates="month-first", zone=ZoneInfo("Europe/Paris"), encoding="cp1252", private=True
    )
    assert held(context, "time", "text", "private")[0] == (EARLY, "Roses, Zoë?", True)


BAD = {
    "line 2: the date '03/05/2024' is ambiguous": timed("03/05/2024", "04/05/2024"),
    "line 2: .* day first, but line 3": timed("25/03/2024", "03/25/2024"),
    "line 5: the role is 'cat'": CLEAN + "3,garden,cat,,Miaow\n",
    "line 5: it has more cells": CLEAN + "3,garden,user,,Well, then\n",
    "line 5: its quotation marks": CLEAN + '3,garden,user,,"Well\n4,garden,user,,then\n',
    "line 5: the text is missing": CLEAN + "3,garden,user\n",
    "line 5: the id is missing": CLEAN + ",garden,user,,Well\n",
    "line 1: the thread is missing": lines({"id": 0, "role": "user", "text": ""}, *OWN),
    "line 5: the thread is empty": CLEAN + "3,,user,,Well\n",
    "line 5: The id '1' already .* another text": CLEAN + "1,garden,user,,Tulips?\n",
    "line 2: it is not utf-8": CLEAN.encode("cp1252"),
    "line 1: two columns": CLEAN.replace("time", "Text"),
    "line 1: .* no header": CLEAN.replace("role", "part"),
    "line 3: it is not valid JSON": lines(*OWN) + '{"id": "3", "te',
    "line 1: it is not valid JSON": "[" * 100_000,
    "line 9: the role is missing": json.dumps([OWN[0], {"text": "?"}], indent=1),
    "line 9: the file ends here": json.dumps(OWN, indent=1)[:-1],
    "line 2: private is 'perhaps'": lines(OWN[0], OWN[1] | {"private": "perhaps"}),
    "line 2: scaffold is '2'": lines(OWN[0], OWN[1] | {"scaffold": 2}),
    "line 1: the entity is missing.* --entity ash": lines(OWN[0], OWN[1] | {"entity": "ash"}),
    "line 1: the response must be": lines({"messages": chat("Hi"), "response": {"said": "Oh"}}),
    "line 2: An entity cannot be called": lines(OWN[0], OWN[1] | {"entity": "a b"}),
    "line 2: messages must be a list": lines(OWN[0], {"messages": "hello"}),
    "line 2: .* is not a date": lines(OWN[0], OWN[1] | {"time": 1e300}),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_row_is_named_and_nothing_is_imported(context, load, message):
    if "not a date" in message:
        pytest.importorskip("dateutil")
    with pytest.raises(LychdError, match=message):
        load(BAD[message])
    assert observer.entities(context) == []


def test_rows_without_ids_keep_repeats_and_a_longer_file_adds_only_its_end(context, load):
    start = "role,text\nuser,yes\nuser,yes\n"
    assert (load(start), load(start + "user,yes\n")) == (2, 1)
    assert held(context, "thread") == [("log",)] * 3


def test_a_sheet_can_give_the_circumstances(context, load):
    load("role;text;Perturbation;Scaffold;Seconds\nuser;No!;closure;;\nentity;Why?;no;None;1,5\n")
    assert held(context, "kind", "data") == [
        ("perturbation", {"perturbation": "closure"}),
        ("message", {"scaffold": "none", "seconds": 1.5}),
    ]


def test_conversations_that_begin_alike_stay_apart(context, load):
    prompt = {"role": "system", "content": "Be kind."}
    first, second = ([prompt, *chat("Hi", "Hello", end)] for end in ("Tea?", "Milk?"))
    assert load(lines({"messages": first}, {"messages": second})) == 6
    assert load(lines({"messages": [*first, *chat("More")]}, {"messages": second})) == 1
    assert len({*held(context, "thread")}) == 2


def test_a_log_of_requests_gives_each_message_once(context, load):
    said = chat("Hi", "Hello", [{"type": "text", "text": "See"}, {"type": "image_url"}], "Nice")
    calls = [
        {"id": n, "request": {"messages": said[:n]}}
        | {"response": {"created": EARLY + n, "choices": [{"message": said[n]}]}}
        for n in (1, 3)
    ]
    load(lines(*calls))
    assert held(context, "text", "time") == [
        ("Hi", EARLY + 1), ("Hello", EARLY + 1), ("See\n[image_url]", EARLY + 3),
        ("Nice", EARLY + 3),
    ]  # fmt: skip
    assert len({*held(context, "thread")}) == 1


def test_a_conversation_gives_its_circumstances_to_its_messages(context, load):
    said = [chat("No!")[0] | {"perturbation": True}]
    load(lines({"scaffold": "reduced", "run": 3, "messages": said}))
    assert held(context, "data") == [({"scaffold": "reduced", "run": "3", "perturbation": True},)]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1), (3, 2, 1, 0)])
def test_an_answer_stays_after_its_question_where_only_the_day_is_given(context, load, order):
    rows = [
        "a,2024-03-05,user,0",
        "a,2024-03-05,bot,1",
        "b,2024-03-06,user,2",
        "b,2024-03-06,bot,3",
    ]
    load("\n".join(["thread,date,role,text", *(rows[n] for n in order)]))
    assert held(context, "text") == [("0",), ("1",), ("2",), ("3",)]


def test_a_thread_is_private_however_the_file_says_so(context, load):
    load("thread,role,text,Is private\na,user,Hush,TRUE\n")
    load(lines({"id": "b", "private": True, "messages": [chat("Hush")[0] | {"private": False}]}))
    assert observer.private_threads(context, "default") == {"a", "b"}


def test_conversations_that_begin_alike_stay_apart_in_different_files(context, load):
    first, second = (lines({"messages": chat("Hi", "Hello", end)}) for end in ("Tea?", "Milk?"))
    assert [load(first), load(second, private=True), load(first), load(second)] == [3, 3, 0, 0]
    assert held(context, "private") == [(False,)] * 3 + [(True,)] * 3


def called(second, *texts, **about):
    *sent, answer = chat(*texts)
    response = {"created": EARLY + second, "choices": [{"message": answer}]}
    return {"request": {"messages": sent}, "response": response} | about


def test_the_same_call_on_another_day_is_another_conversation(load):
    assert [load(lines(called(at, "Hi", "Hello"))) for at in (0, 86400, 0)] == [2, 2, 0]


@pytest.mark.parametrize("history", [0, 2, 99])
def test_a_threads_calls_give_each_message_once_whatever_history_they_have(context, load, history):
    said = ["More", "One", "Why?", "Two", "More", "Three", "Stop", "Four"]
    calls = [called(n, *said[max(0, n - history) : n + 2], thread="t") for n in (0, 2, 4, 6)]
    assert [load(lines(*calls[:2])), load(lines(*calls)), load(lines(*calls))] == [4, 4, 0]
    assert [text for (text,) in held(context, "text")] == said


def test_the_answers_of_a_batch_are_read(context, load):
    load(lines({name: {"body": part} for name, part in called(0, "Hi", "Hello").items()}))
    assert held(context, "text") == [("Hi",), ("Hello",)]


def test_a_conversation_goes_on_in_the_next_days_log(context, load):
    load(lines(called(0, "Hi", "Hello")))
    today = lines(called(86400, "Hi", "Hello"), called(86401, "Hi", "Hello", "Tea?", "Yes"))
    later = lines(called(99000, "Hi", "Hello", "Milk?", "No"))
    assert [load(today), load(later), load(today), load(later)] == [4, 2, 0, 0]
    assert len({*held(context, "thread")}) == 2


def test_history_fills_in_for_a_call_that_the_log_lacks(load):
    said = ["1", "2", "3", "4", "5", "6"]
    assert load(lines(*(called(n, *said[:n], thread="t") for n in (2, 6)))) == 6


def test_an_export_imports_back_equal(context, load):
    observer.record(
        context,
        [
            Observed(
                "default", "a", "user", " x\r\n\0\u2028\ud83d", speaker="Zoë", time=LATE + 1 / 3
            ),
            Observed("default", "b", "entity", "", kind="tool", data={"tools": ["ls"]}, time=0),
            Observed("default", "a", "system", "12", kind="update", private=True, time=45000),
        ],
    )
    before = [replace(one, position=0) for one in observer.events(context, "default")]
    with context.writing() as db:
        store.delete(db, "default", None)
    assert load("".join(map(as_line, before))) == 3
    assert [replace(one, position=0) for one in observer.events(context, "default")] == before


@pytest.mark.slow
def test_the_commands_in_a_home_that_does_not_exist_yet(tmp_path):
    home, log = TrialHome(tmp_path / "home"), tmp_path / "log.csv"
    (home.root / "codex.toml").unlink()
    home.root.rmdir()
    log.write_text(CLEAN)
    assert home.json("observe", "import", log, "--entity", "ash") == {"added": 2, "known": 0}
    assert "needs 20 replies" in home.run("observe", "baseline")
    home.run("observe", "import", log, "--entity", "elm")
    assert home.json("observe", "export", out := tmp_path / "all.jsonl")["exported"] == 4
    assert "File exists" in home.run("observe", "export", out, code=1)
    assert "--entity" in home.run("observe", "forget", "--thread", "garden", code=1)
    assert "no thread" in home.run("observe", "forget", "--entity", "ash", "--thread", "x", code=1)
    home.run("observe", "forget", code=2)
    assert home.json("observe", "forget", "--entity", "ash")["forgotten"] == 2
    assert [one["entity"] for one in home.json("observe", "export")["events"]] == ["elm"] * 2
    assert home.json("observe", "import", out) == {"added": 2, "known": 2}
    assert home.run("observe", "export") == out.read_text()
