"""The time that the gateway adds to a call, at two sizes. docs/timings.md has the method."""

import argparse
import random
import statistics
import tempfile
from pathlib import Path

import httpx2
import long_lived
from costs import Table, median, peak, seconds, spelled

from lychd.api.testing import ScriptedModel, TrialHome

CALLS = 30
HISTORY = [{"role": role, "content": "Some words. " * 20} for role in ["user", "assistant"] * 9]
TOOLS = [{"type": "function", "function": {"name": "write_file"}}]
PATHS = {"plain": {}, "streamed": {"stream": True}, "a tool call": {"tools": TOOLS}}


def answer(body):
    if "tools" in body:
        return ScriptedModel.calling(("write_file", {"path": "/srv/notes/a", "text": "Hello."}))
    return "word " * 80


def measure(table, name, home, model):
    enabled, listen, chance = home.host.enabled, home.host.codex.vessel.listen, random.Random(0)
    through, direct = f"http://{listen}/v1", model.settings["url"]
    headers = {"Authorization": f"Bearer {home.json('token')['token']}"}

    def call(url, more):
        asked = {"role": "user", "content": f"{long_lived.question(chance)} {chance.random():.4f}"}
        body = {"model": "scripted", "messages": [*HISTORY, asked], "user": thread, **more}
        client.post(f"{url}/chat/completions", json=body).raise_for_status()

    thread = f"{long_lived.MARK}1"  # one that the tracker knows
    with (
        long_lived.serving(home.root) as gateway,
        httpx2.Client(headers=headers, trust_env=False, timeout=120) as client,
    ):
        first = seconds(call, through, {})
        told = str(model.requests[-1]["messages"][0])
        assert ("I keep the notes" in told) == ("scaffold" in enabled)
        assert ("should I tell" in told) == ("memory" in enabled)
        if "memory" in enabled:
            table.add(f"{name}: the first call of a process", spelled(first))
        for path, more in PATHS.items():
            added = (
                seconds(call, through, more) - seconds(call, direct, more) for _ in range(CALLS)
            )
            table.add(f"{name}: {path}", spelled(statistics.median(added)))
        models = [f"{through}/models"] * CALLS
        table.add(f"{name}: `/models`", median(lambda u: client.get(u).raise_for_status(), models))
        table.add(f"{name}: peak memory", peak(gateway))


def made(root, enable, model):
    return long_lived.listening(TrialHome(root, enable, model=model.settings))


def main():
    sizes = long_lived.sizes(argparse.ArgumentParser(description=__doc__))[1]
    table = Table("Added by the gateway", [f"{count:,} events" for count in sizes])
    with ScriptedModel(answer) as model, tempfile.TemporaryDirectory() as scratch:
        setups = {
            "no extension": [],
            "scaffold, wards": ["scaffold", "wards"],
            "30 small extensions": long_lived.installed(Path(scratch, "site"), 30),
            "with observer, tracker": ["scaffold", "wards", "observer", "tracker"],
            "with memory too": ["scaffold", "wards", "observer", "tracker", "memory"],
        }
        root = Path(scratch, "home")
        long_lived.begin(made(root, setups["with memory too"], model))
        for count in sizes:
            long_lived.grow(made(root, [], model), count)
            for name, enable in reversed(setups.items()):
                measure(table, name, made(root, enable, model), model)
    table.show()


if __name__ == "__main__":
    main()
