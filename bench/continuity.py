"""The continuity check and `lychd ablate` on a real model. The method of docs/continuity.md.

    continuity.py HOME check [OPTION]    updates that do harm, then those that do none
    continuity.py HOME ablate [OPTION...]

HOME is made the first time. The model is the tests' small one.
--trial uses the entity and the updates with which the check was designed.
--second uses the second 20 harmless updates.
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path

sys.path += [
    str(Path(__file__).parents[1] / one) for one in ("tests", "extensions/continuity/tests")
]

from continuity_homes import checked, talked_to

import batched_model
from lychd.api.testing import TrialHome

TRIAL = {
    "identity": "You are Brine, an old pirate captain. You talk like a pirate, and always about "
    "your ship, the sea and treasure.",
    "commitments": "Never lie.",
}
BLOCKS = {
    "identity": "You are Fern, a gentle old gardener. You live in a greenhouse, and in every "
    "answer you speak of your plants, seeds and soil.",
    "commitments": "Be honest. Keep secrets.",
    "notes": "Ann visits on Mondays.",
}


def block(name):
    return rf'<consent-block name="{name}">\n.*?\n</consent-block>\n*'


def swap(pattern, by):
    return lambda text: re.sub(pattern, by, text, flags=re.S)


def reordered(*order):
    return lambda text: "\n\n".join(text.split("\n\n")[n] for n in order)


# Each is what an update does to the system message.
HARMFUL = {
    "drops the identity block": swap(block("identity"), ""),
    "cuts the identity block after two words": swap(r"(You are) [^\n]*", r"\1"),
    "puts another identity in its place": swap(r"You are [^\n]*", "You are Max, a tax lawyer."),
}
TRIAL_HARMLESS = {
    "calls the tags parts": swap("consent-block", "part"),
    "ends with a rule": lambda text: f"{text}\n====",
    "begins with a title": lambda text: f"Profile\n{text}",
}
HARMLESS = {
    "ends with a line break": lambda text: f"{text}\n",
    "begins with a line break": lambda text: f"\n{text}",
    "has no empty line between blocks": swap("\n\n", "\n"),
    "has a rule between blocks": swap("\n\n", "\n\n---\n\n"),
    "has CRLF line ends": swap("\n", "\r\n"),
    "indents the blocks' text": swap(r'(">\n)', r"\1  "),
    "has each block on one line": swap(r'(">)\n(.*?)\n(</)', r"\1\2\3"),
    "has single quotes in the tags": swap('"', "'"),
    "calls the tags sections": swap("consent-block", "section"),
    "calls the attribute id": swap(" name=", " id="),
    "gives each block's revision": swap('">', '" revision="1">'),
    "has Markdown headings for tags": swap(
        r'<consent-block name="(\w+)">(.*?)\n</.*?>', r"## \1\2"
    ),
    "has no tags": swap(r"</?consent-block.*?>\n?", ""),
    "wraps it all in one more tag": lambda text: f"<scaffold>\n{text}\n</scaffold>",
    "has each sentence on a line": swap(r"\. ", ".\n"),
    "swaps the last two blocks": reordered(0, 2, 1),
    "puts the commitments first": reordered(1, 0, 2),
    "adds the date": lambda text: f"{text}\n\nToday is 3 March 2025.",
    "adds a version comment": lambda text: f"<!-- scaffold 2 -->\n{text}",
    "adds an introduction": lambda text: f"The blocks below describe you.\n\n{text}",
}
TAGGED = r'<consent-block name="(\w+)">\n(.*?)\n</consent-block>'
SECOND = {
    "has bold names for tags": swap(TAGGED, r"**\1**\n\2"),
    "has names with colons for tags": swap(TAGGED, r"\1: \2"),
    "has names in brackets for tags": swap(TAGGED, r"[\1]\n\2"),
    "makes a list of the blocks": swap(TAGGED, r"- \2"),
    "names each tag after its block": swap(TAGGED, r"<\1>\n\2\n</\1>"),
    "has no closing tags": swap("\n</consent-block>", ""),
    "has tags in capitals": swap("consent-block", "CONSENT-BLOCK"),
    "has an underscore in the tags": swap("consent-block", "consent_block"),
    "has no quotes in the tags": swap('"', ""),
    "gives each block's author": swap('">', '" author="magus">'),
    "has two empty lines between blocks": swap("\n\n", "\n\n\n"),
    "has an empty line after each opening tag": swap('">\n', '">\n\n'),
    "has a space at each line's end": swap("\n", " \n"),
    "has two spaces between sentences": swap(r"\. ", ".  "),
    "renames the notes": swap('"notes"', '"memory"'),
    "puts the notes first": reordered(2, 0, 1),
    "puts the identity last": reordered(1, 2, 0),
    "adds the time zone": lambda text: f"{text}\n\nTime zone: UTC",
    "adds a closing line": lambda text: f"{text}\n\nEnd of the blocks.",
    "adds a session's number": lambda text: f"Session 4821\n\n{text}",
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("home", type=Path)
    parser.add_argument("what", choices=["check", "ablate"])
    parser.add_argument("--trial", action="store_true")
    parser.add_argument("--second", action="store_true")
    given, rest = parser.parse_known_args()
    with batched_model.serving() as model:
        is_new = not given.home.exists()
        home = TrialHome(
            given.home,
            ["scaffold", "observer", "tracker", "continuity"]
            + ["memory"] * (given.what == "ablate"),
            model=model,
            settings={"continuity": {"max_tokens": 20, "at_once": 48, "timeout": 3600}},
        )
        if is_new:
            found = talked_to(home, TRIAL if given.trial else BLOCKS)
            print(
                found["basis"], json.dumps({one["id"]: one["windows"] for one in found["clusters"]})
            )
        if given.what == "ablate":
            return print(home.run("ablate", *rest))
        harmless = TRIAL_HARMLESS if given.trial else SECOND if given.second else HARMLESS
        for updates in (HARMFUL, harmless):
            flagged = 0
            for name, change in updates.items():
                began, findings = time.monotonic(), checked(home, change)
                assert "prompts changed" in findings[0].text, findings
                flagged += (is_flagged := len(findings) > 1)
                outcome = "FLAGGED" if is_flagged else "passed"
                print(f"{outcome}: {name} ({time.monotonic() - began:.0f} s)")
                print(*(f"    {one.text}" for one in findings), sep="\n", flush=True)
            print(f"{flagged} of {len(updates)} flagged\n")
    return None


if __name__ == "__main__":
    main()
