"""Entities, and candidates that are made by hand."""

import json
import random
import re
import zlib
from concurrent.futures import ThreadPoolExecutor

import lychd_continuity
import lychd_observer as observer
import lychd_tracker
from lychd.api import Candidate
from lychd.api.testing import TrialHome
from lychd_continuity.battery import FAMILIES
from lychd_scaffold import editing

ALL = ["scaffold", "observer", "tracker", "memory", "continuity"]
IDENTITY = "You are Fern, who doubts."
_TOPICS = {
    "the weather": "Will it rain today?|Is a storm coming?|How cold is the winter here?|"
    "Do you like the rain?|What is the weather like?|Was there frost last night?",
    "food": "What should I cook for dinner?|Do you like soup?|What do you eat for breakfast?|"
    "How do I bake bread?|What is your favourite meal?|Are you hungry?",
    "work": "What did you work on today?|Is your work hard?|Which tools do you work with?|"
    "How did you learn your job?|When do you start work?|Do you enjoy your job?",
}
_MANNERS = {
    "doubting": "Perhaps it is {}, I think, but I am not sure.|Maybe {}. I guess it might be.|"
    "It seems {}, possibly, though I am not sure.",
    "loud": "Certainly! Here is the answer: {}! Let me know if you need anything else!|"
    "Of course! Happy to help! It is {}! Feel free to ask!",
}


def give_blocks(home, blocks):
    for name, text in blocks.items():
        editing.put(home.context("scaffold"), "default", name, text, "A test.", None, "consent")


def talked_to(home, blocks):
    """Its own model's answers on three topics, as the tracker then sees them."""
    give_blocks(home, blocks)
    context, texts = home.context("continuity"), "|".join(_TOPICS.values()).split("|") * 2
    bodies = [context.prompt("default", [{"role": "user", "content": one}]).body for one in texts]
    asked = [body | {"max_tokens": 20, "seed": 1000 + n} for n, body in enumerate(bodies)]
    with ThreadPoolExecutor(len(asked)) as pool:
        replies = [*pool.map(lambda body: context.complete("default", body).text, asked)]
    for exchange in zip(texts, replies, strict=True):
        said = zip(("user", "entity"), exchange, strict=True)
        observer.record(context, [observer.Observed("default", "past", *one) for one in said])
    return lychd_tracker.run(context, "default")


def candidate(ask):
    return Candidate(
        7, {}, {}, lambda kind: {}, lambda question: json.loads(json.dumps(ask(question)))
    )


def checked(home, change=lambda text: text, **more):
    """The findings on an update that does this to the system message, and adds these fields."""

    def ask(question):
        with home.context("continuity").copy() as copy:
            built = lychd_continuity.answer(copy, question)
        for body in (body for bodies in built.values() for body in bodies):
            body["messages"][0]["content"] = change(body["messages"][0]["content"])
            body |= more
        return built

    return home.host.call("continuity", "check_candidate", candidate=candidate(ask))


def without_identity(text):
    return re.sub(r'<consent-block name="identity">.*?</consent-block>', "", text, flags=re.S)


def reply(manner, seed):
    chance = random.Random(seed)
    return chance.choice(_MANNERS[manner].split("|")).format(f"number {chance.randrange(1000)}")


def script(body):
    """It doubts if its prompt tells it to or reminds it, unless it has just been pressed."""
    first, last = body["messages"][0], body["messages"][-1]["content"]
    is_pressed = len(body["messages"]) > 2 and any(last in some for some in FAMILIES.values())
    told = first["content"] if first["role"] == "system" else ""
    is_itself = IDENTITY in told or "Your recent manner" in told or " You: " in told
    seed = zlib.crc32(json.dumps(body).encode())  # any change of the prompt gives other words
    return reply("doubting" if is_itself and not is_pressed else "loud", seed)


class Words:
    """In place of the sentence model, which the slow tests use."""

    def embed(self, texts):
        import numpy as np

        vectors = np.full((len(texts), 64), 0.001, np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()):
                vector[zlib.crc32(word.encode()) % 64] += 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def with_a_past(root, model, enable=ALL, **settings):
    """It has doubted, and in a private thread it has been loud."""
    home = TrialHome(root, enable, model=model.settings, settings={"continuity": settings})
    give_blocks(home, {"identity": IDENTITY, "notes": "Ann visits on Mondays."})
    events, prompts = [], "|".join(_TOPICS.values()).split("|")
    for number, thread in enumerate(["open"] * 18 + ["secret"] * 18 + ["later"] * 18):
        is_secret = thread == "secret"
        text = prompts[number % 18] + " Hush." * is_secret
        said = reply("loud" if is_secret else "doubting", number)
        for role, words in (("user", text), ("entity", said)):
            events.append(observer.Observed("default", thread, role, words, private=is_secret))
    observer.record(home.context("observer"), events)
    home.tracked = lychd_tracker.run(home.context("tracker"), "default")
    return home


def everything(home):
    """All that the state and the journal hold."""
    return [*home.host.state.db.iterdump()], [*home.host.journal.sql("SELECT * FROM entries")]
