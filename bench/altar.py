"""The Altar's pages on the demo's daemon, at two sizes. docs/timings.md has the method."""

import argparse
import shutil
import sys
import tempfile
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import httpx2
import long_lived
from costs import Table, median, peak
from playwright.sync_api import sync_playwright

from lychd import service
from lychd.altar import sessions
from lychd.api.testing import TrialHome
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
    for name in (f"plugin{n}" for n in range(count)):
        (folder / name).mkdir()
        (folder / name / f"{name}.py").write_text(f'NAME = "{name}"\n')
        extensions.add(vessel, str(folder / name), None, {})


def enable(root, names):
    before = (codex := root / "codex.toml").read_text()
    home = TrialHome(root, names)
    codex.write_text(f"{before}\n{codex.read_text()}")
    return long_lived.listening(home)


def prepare(story, vessel, events, screenshots):
    """Gives the cycle that was promoted, and the one that waits."""
    story.release("v1.1.0", "Let notes be pinned")
    evolve(vessel)
    pass_time(vessel, events // 1000)
    story.rename_and_conflict()
    evolve(vessel)
    if screenshots:
        with long_lived.serving(story.home.root), chromium() as browser:
            for name, settings in SCREENS.items():
                page = signed_in(browser, story.home, **settings)
                page.screenshot(path=screenshots / f"{name}.png")
    promoted, scratch, count = approve(vessel), story.upstream.parent, events * 30 // 1_000_000
    add_extensions(vessel, scratch, count)
    lines = (f"setting_{n} = compute('<{n}>', level={n % 7})\n" for n in range(events // 100))
    (story.upstream / "settings.txt").write_text("".join(lines))
    story.release("v1.3.0", "Add many settings")
    waiting = evolve(vessel)
    assert (promoted.name, waiting.name) == ("promoted", "awaiting-consent")
    names = long_lived.ENTITY + long_lived.installed(scratch / "site", count)
    long_lived.begin(home := enable(story.home.root, names))
    long_lived.grow(home, events)
    for number in range(events // 1000):
        home.context("wards").ask(str(number), "default", f"Allow call {number}?", "{}")
    return promoted.cycle, waiting.cycle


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
            "a past cycle, with two repairs": f"{base}/cycles/{promoted.id}",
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


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def signed_in(browser, home, **settings):
    page = browser.new_context(**settings).new_page()
    page.set_default_timeout(120_000)
    page.goto(address.of(home) + sessions.invite(home))
    return page


def paint(table, home):
    def show(url):
        page.goto(url)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    with chromium() as browser:
        page = signed_in(browser, home)
        table.add("Now, until Chromium has painted it", median(show, [page.url] * 3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshots", type=Path, metavar="DIR")
    given, sizes = long_lived.sizes(parser)
    table = Table("Page", [f"{n // 1000:,} cycles, {n:,} events" for n in sizes])
    for events in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            story = UpdatesStory(Path(scratch))
            with redirect_stdout(sys.stderr):
                vessel = story.set_the_scene()
            try:
                cycles = prepare(story, vessel, events, given.screenshots)
                with long_lived.serving(story.home.root) as server:
                    measure(table, story.home, *cycles)
                    paint(table, story.home)
                    table.add("peak memory of the web server", peak(server))
            finally:
                service.down(vessel)
    table.show()


if __name__ == "__main__":
    main()
