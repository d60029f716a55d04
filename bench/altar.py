"""The Altar's pages on the demo's daemon, at two sizes. docs/timings.md has the method."""

import argparse
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import httpx2
import long_lived
import tomlkit
from costs import Table, median, peak
from playwright.sync_api import sync_playwright

from lychd import service
from lychd.altar import sessions
from lychd.cycle import approve, evolve
from lychd.demo.updates import UpdatesStory
from lychd.records import Cycle
from lychd.serve import address
from lychd.setup import extensions

SCREENS = {
    "altar": {"viewport": {"width": 1100, "height": 1340}},
    "phone": {"viewport": {"width": 390, "height": 1400}, "color_scheme": "dark"},
}
TABS = ["observer", "tracker", "memory", "scaffold", "wards", "ceremonies", "continuity"]


def pass_time(vessel, count):
    """Copies of the latest cycle and its events, as promotions whose generations are gone."""
    journal, record = vessel.journal, vessel.journal.latest().model_dump()
    events = journal.events(cycle=record["id"])
    with journal.together():
        for number in range(10_000, 10_000 + count):
            own = {"id": 0, "state": "promoted", "settled": True, "generation": number}
            journal.save(cycle := Cycle(**record | own))
            for event in events:
                journal.log(cycle.id, event["name"], event["text"])


def add_extensions(vessel, folder, count):
    for name in (names := [f"extra{n}" for n in range(count)]):
        (folder / name).mkdir()
        for file, text in long_lived.hooked(name).items():
            (folder / name / file).write_text(text)
        extensions.add(vessel, str(folder / name), None, {})
    return names


def enable(root, names):
    codex = tomlkit.parse((root / "codex.toml").read_text())
    codex["entity"] = {"enable": names}
    (root / "codex.toml").write_text(tomlkit.dumps(codex))
    return long_lived.existing(root)


def prepare(story, vessel, events):
    """Gives the home, the cycle that added the extensions, and the one that waits."""
    story.release("v1.1.0", "Let notes be pinned")
    evolve(vessel)
    pass_time(vessel, events // 1000)
    names = add_extensions(vessel, story.upstream.parent, events * 30 // 1_000_000)
    evolve(vessel)
    assert (promoted := approve(vessel)).name == "promoted", promoted
    lines = (f"setting_{n} = compute('<{n}>', level={n % 7})\n" for n in range(events // 100))
    (story.upstream / "settings.txt").write_text("".join(lines))
    story.rename_and_conflict()
    assert (waiting := evolve(vessel)).name == "awaiting-consent", waiting
    long_lived.begin(home := enable(story.home.root, long_lived.ENTITY + names))
    long_lived.grow(home, events)
    for number in range(events // 1000):
        home.context("wards").ask(str(number), "default", f"Allow call {number}?", "{}")
    return home, promoted.cycle, waiting.cycle


def measure(table, home, promoted, waiting):
    origin = address.of(home)
    with httpx2.Client(trust_env=False, timeout=300) as client:
        client.get(link := origin + sessions.invite(home))
        base = link.partition("/?")[0]
        client.headers["Authorization"] = f"Bearer {sessions.metrics_token(home)}"
        pages = {
            "Now: the candidate and the requests": f"{base}/",
            "the candidate alone": f"{base}/cycles/{waiting.id}",
            "its diff as text": f"{base}/cycles/{waiting.id}/diff",
            "the cycle that added the extensions": f"{base}/cycles/{promoted.id}",
            "watching a switch": f"{base}/cycles/{promoted.id}/watch",
            "History": f"{base}/history",
            "a rollback's preview": f"{base}/rollback/{promoted.previous}",
            **{f"an entity: {tab}": f"{base}/entities/default/{tab}" for tab in TABS},
            "the tracker's report": f"{base}/entities/default/tracker/0",
            "`/metrics`": f"{origin}/metrics",
            "`/health`": f"{origin}/health",
        }

        def get(url):
            answer = client.get(url)
            assert answer.status_code < 400 and "The extension" not in answer.text, answer.text

        for name, url in pages.items():
            table.add(name, median(get, [url] * (3 if "report" in name else 7)))


def paint(table, home, screenshots):
    def signed_in(**settings):
        page = browser.new_context(**settings).new_page()
        page.set_default_timeout(120_000)
        page.goto(address.of(home) + sessions.invite(home))
        return page

    def show(url):
        page.goto(url)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, settings in SCREENS.items() if screenshots else ():
            signed_in(**settings).screenshot(path=screenshots / f"{name}.png")
        page = signed_in()
        table.add("Now, until Chromium has painted it", median(show, [page.url] * 5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshots", type=Path, metavar="DIR", help="of the smaller size")
    given, sizes = long_lived.sizes(parser)
    table = Table("Page", [f"{n // 1000:,} cycles, {n:,} events" for n in sizes])
    for events in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            story = UpdatesStory(Path(scratch))
            with redirect_stdout(sys.stderr):
                vessel = story.set_the_scene()
            try:
                home, *cycles = prepare(story, vessel, events)
                with long_lived.serving(home) as server:
                    measure(table, story.home, *cycles)
                    paint(table, story.home, events == sizes[0] and given.screenshots)
                    table.add("peak memory of the web server", peak(server))
            finally:
                service.down(vessel)
    table.show()


if __name__ == "__main__":
    main()
