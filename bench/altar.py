"""Time the Altar's pages in Chromium, on the demo's daemon, and take screenshots of them."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from playwright.sync_api import sync_playwright

from lychd import service
from lychd.altar import sessions
from lychd.cycle import evolve
from lychd.demo.updates import UpdatesStory
from lychd.records import Cycle
from lychd.serve import address

SCREENS = {
    "altar": {"viewport": {"width": 1100, "height": 1340}},
    "phone": {"viewport": {"width": 390, "height": 1400}, "color_scheme": "dark"},
}


def signed_in(browser, home, **settings):
    page = browser.new_context(**settings).new_page()
    page.set_default_timeout(120_000)
    page.goto(address.of(home) + sessions.invite(home))
    return page


def timed(label, page, url):
    """From asking until it has been painted."""
    times = []
    for _ in range(5):
        page.goto("about:blank")
        began = time.perf_counter()
        page.goto(url)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        times.append(time.perf_counter() - began)
    print(f"| {label} | {statistics.median(times):.2f} s |", flush=True)


def measure(story, vessel, browser, screenshots):
    for name, settings in SCREENS.items() if screenshots else ():
        signed_in(browser, story.home, **settings).screenshot(path=screenshots / f"{name}.png")
    url = (page := signed_in(browser, story.home)).url
    timed("a candidate with a migration and two repairs", page, url)
    old = [f"setting_{n} = compute('<{n}>', level={n % 7}, retries=3)\n" for n in range(10_000)]
    (story.upstream / "settings.txt").write_text("".join(old))
    story.release("v1.3.0", "Add many settings")
    evolve(vessel)
    timed("a diff of 10,000 lines", page, url)
    record = vessel.journal.unsettled().model_dump() | {"id": 0, "state": "stale", "settled": True}
    with vessel.journal.together():
        for _ in range(1000):
            vessel.journal.save(Cycle(**record))
    timed("the history, with 1,000 cycles", page, f"{url}history")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshots", type=Path, metavar="DIR")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        story = UpdatesStory(Path(scratch))
        with redirect_stdout(sys.stderr):
            vessel = story.set_the_scene()
        story.release("v1.1.0", "Let notes be pinned")
        story.rename_and_conflict()
        evolve(vessel)
        argv = [sys.executable, "-m", "lychd", "--home", story.home.root, "serve"]
        with subprocess.Popen(argv, stderr=subprocess.PIPE) as resident:
            try:
                resident.stderr.readline()
                with sync_playwright() as playwright:
                    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                    measure(story, vessel, browser, options.screenshots)
            finally:
                resident.terminate()
                resident.wait()
                service.down(vessel)


if __name__ == "__main__":
    main()
