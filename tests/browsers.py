"""The Altar's visitors: real Chromium, and a plain client."""

import re
import shutil
from contextlib import contextmanager

import httpx2

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright  # a generation of LychD does not have it

    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


def tab(browser, **settings):
    """Its `faults` are what the console complained of, and `fetched` every URL that it asked."""
    page = browser.new_context(**settings).new_page()
    page.set_default_timeout(180_000)
    page.faults, page.fetched = [], []
    page.on("console", lambda said: said.type == "error" and page.faults.append(said.text))
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("request", lambda request: page.fetched.append(request.url))
    return page


def client(**settings):
    return httpx2.Client(trust_env=False, timeout=180, **settings)


def fields(page):
    """The hidden fields of a page's forms."""
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="(\w+)">', page.text))
