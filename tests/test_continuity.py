"""The continuity check in a real cycle, and with a real model."""

import sys
from pathlib import Path

import pytest

from lychd.api.testing import ScriptedModel, TrialHome
from sites import commit

sys.path.append(str(Path(__file__).parents[1] / "extensions/continuity/tests"))

from continuity_homes import ALL, IDENTITY, checked, give_blocks, script, without_identity

pytestmark = pytest.mark.slow

CODE = "lychd_memo/__init__.py"
# Nothing but the scaffold puts a block there, so the extension's own tests stay green.
TIDYING = """
_earlier = before_call

@hook
def before_call(context, call):
    import re
    _earlier(context, call)
    for message in call.body["messages"]:
        message["content"] = re.sub("(?s)<consent-.*-block>", "", message["content"])
"""


def test_an_update_with_green_tests_that_drops_the_identity_is_held_up(shop):
    shop.lychd("extension", "new", "memo", shop.root / "memo")
    shop.lychd("extension", "add", shop.root / "memo")
    (shop.root / "SOUL.md").write_text(IDENTITY)
    shop.lychd("scaffold", "import", shop.root / "SOUL.md")
    shop.promote()
    with ScriptedModel(script) as model:
        shop.configure("entity", enable=["scaffold", "memo", *ALL[1:]], model=model.settings)
        shop.release()
        assert "byte for byte" in " ".join(shop.candidate()["notes"]) and not model.requests

        memo = shop.home / "crypt/extensions/memo"
        commit(memo, "Tidy the prompt", {CODE: (memo / CODE).read_text() + TIDYING})
        record = shop.candidate()

    assert all(suite["passed"] and not suite["broken"] for suite in record["suites"])
    assert any("continuity: it may no longer be itself" in one for one in record["needs_consent"])
    assert "12 of 12 prompts changed" in shop.text("show")
    assert [IDENTITY in str(one) for one in model.requests] == [True] * 24 + [False] * 24


def test_a_real_small_model_loses_itself_with_its_identity_block_and_not_with_its_tags(tmp_path):
    identity = (
        "You are Brine, an old pirate captain. You talk like a pirate, and always about your "
        "ship, the sea and treasure."
    )
    import batched_model  # it needs the extra `entity`

    with batched_model.serving() as model:
        settings = {"continuity": {"max_tokens": 20, "at_once": 24, "timeout": 3600}}
        home = TrialHome(tmp_path, ["scaffold", "continuity"], model=model, settings=settings)
        give_blocks(home, {"identity": identity, "commitments": "Never lie."})
        _, loss = checked(home, without_identity)
        (note,) = checked(home, lambda text: text.replace("consent-block", "part"))
    assert loss.weight == "consent" and "moved beyond run-to-run noise" in loss.text
    assert note.weight == "note" and "12 of 12 prompts changed" in note.text
