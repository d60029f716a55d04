"""SOUL.md and AGENTS.md, as people keep them."""

import pytest

from lychd.api import LychdError
from lychd.api.testing import TrialHome
from lychd_scaffold import editing, store
from lychd_scaffold.importing import import_files
from lychd_scaffold.sections import sections

SOUL = """\
# SOUL.md - Wren

_I keep the café's notes._

## Voice

Plain.

```sh
## not a heading
```

### In detail

Short.

## 🚧 Boundaries

- What is private stays so.
"""


def test_a_file_is_split_at_its_main_headings():
    found = sections(SOUL, "soul")
    assert [(one.name, one.kind) for one in found] == [
        ("soul", "identity"),
        ("soul-voice", "identity"),
        ("soul-boundaries", "commitments"),
    ]
    assert "\n\n".join(one.text for one in found) + "\n" == SOUL


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SOUL.replace("\n", "\r\n"),
        "\n\n" + SOUL.replace("\n", " \t\n") + "\n\n",
        SOUL.replace(" ", "\xa0"),
        SOUL.replace("é", "e\u0301"),
        '---\ntitle: "Soul"\nread_when:\n  - Starting\n---\n' + SOUL,
        '+++\ntitle = "Soul"\n+++\n\n' + SOUL,
        SOUL.replace("\n## Voice", "\n---\n\n## Voice"),
    ],
    ids=["windows", "spaces", "no-break", "decomposed", "yaml", "toml", "rules"],
)
def test_however_it_was_saved(saved):
    assert sections(saved, "soul") == sections(SOUL, "soul")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Only prose.", ["a"]),
        ("# One\nx\n# Two\ny", ["a-one", "a-two"]),
        ("Title\n=====\n\nOne\n---\nx\n\nOne\n---\ny", ["a", "a-one", "a-one-2"]),
        ("# Title\n### 性格\nx\n### 🙂\ny", ["a", "a-性格", "a-section"]),
        ("---\nName: Wren\nI am kind.\n\n---\n> ## Quoted", ["a"]),
    ],
)
def test_other_shapes_lose_no_word(text, names):
    found = sections(text, "a")
    assert [one.name for one in found] == names
    assert " ".join(one.text for one in found).split() == text.split()


def test_importing_again(tmp_path):
    context = TrialHome(tmp_path).context("scaffold")
    file = tmp_path / "SOUL.md"

    def again(text, **more):
        file.write_text(text)
        return import_files(context, "default", [file], **more)

    def history():
        return store.history(context.reading(), "default")

    assert len(again(SOUL).added) == 3
    editing.protect(context, "default", "soul", "sealed", "")
    editing.put(context, "default", "soul-voice", "Edited here.", "")
    before = history()
    assert len(again(SOUL).unchanged) == 3
    newer = SOUL.replace("## Voice", "## People\n\nTea.\n\n## Voice").replace("Plain", "Warm")
    with pytest.raises(LychdError, match="soul-voice has been edited here"):
        again(newer)
    assert history() == before
    done = again(newer.partition("## 🚧")[0], overwrite=True)
    assert (done.added, done.changed) == (["soul-people"], ["soul-voice"])
    assert done.not_in_file == ["soul-boundaries"]
    order = [block.name for block in store.blocks(context.reading(), "default")]
    assert order == ["soul", "soul-people", "soul-voice", "soul-boundaries"]


def test_one_bad_file_and_nothing_is_imported(tmp_path):
    context = TrialHome(tmp_path).context("scaffold")
    (good := tmp_path / "SOUL.md").write_text(SOUL)
    for content in (b"\n", SOUL.encode("utf-16"), "Hello".encode("utf-16-le")):
        (bad := tmp_path / "AGENTS.md").write_bytes(content)
        with pytest.raises(LychdError, match=r"AGENTS\.md"):
            import_files(context, "default", [good, bad])
    assert not store.history(context.reading(), "default")
