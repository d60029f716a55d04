"""The Altar of a real home, in real Chromium and over plain HTTP."""

import os
import socket
from urllib.parse import urlsplit

import pytest

from browsers import chromium, client, fields, tab
from gates import starts_without
from lychd.gateway.scripted import ScriptedModel
from residents import Resident
from sites import ADD_COLOUR, DIES_LIVE, HOWDY, ONE_WAY, choose, commit, eventually, free_port

pytestmark = pytest.mark.slow

HOSTILE = '<img src=x onerror="document.title=1"></pre><script>document.title=1</script>\u202e'
PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}


@pytest.fixture
def resident(shop):
    shop.configure("vessel", listen=f"127.0.0.1:{free_port()}")
    made = Resident(shop)
    yield made
    made.close()


def link(site):
    return site.lychd("altar")["url"]


def test_the_magus_reviews_approves_watches_and_rolls_back_in_a_browser(shop, resident):
    commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    commit(shop.upstream, HOSTILE, {"<b>.txt": HOSTILE + "x" * 500})
    edits = [('"hello"', '"good day"'), starts_without(gate := shop.root / "gate")]
    shop.release({"shop.py": edits, "migrations/2.sql": ADD_COLOUR})
    shop.rejection()
    (conflict,) = shop.lychd("resolve")["conflicts"]
    choose(conflict, 'GREETING = "howdy"\n')
    shop.configure("body", start_timeout=600)
    number = shop.lychd("resolve", code=3)["cycle"]
    resident.start()

    with chromium() as browser:
        phone = tab(browser, **PHONE)
        phone.goto(link(shop))
        assert phone.evaluate("document.documentElement.scrollWidth") <= 360
        assert (
            phone.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 20, 27)"
        )

        page = tab(browser)
        page.goto(url := link(shop))
        text = page.locator("main").text_content()
        for shown in ("it migrates the data", "Say howdy", "all 1 rows are kept", "core: 1 passed"):
            assert shown in text
        assert text.count(HOSTILE[:-1] + "\\u202e") == 2 and page.title() != "1"
        assert page.locator(".sides h4").all_text_contents() == [
            "Base",
            "Upstream",
            "Local",
            "Result",
        ]
        assert page.locator(".sides del").all_text_contents() == ['GREETING = "good day"']
        assert "code=" not in page.url and not page.faults

        gate.touch()
        page.locator("input[name=reason]").focus()
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        page.get_by_text("stopping generation 1").wait_for()
        assert page.url.endswith("/watch")
        resident.stop()
        page.get_by_text("it may be restarting").wait_for()
        resident.start()
        gate.unlink()
        page.locator(".outcome.promoted").wait_for()
        assert shop.get()["greeting"] == "howdy" and "colour" in shop.columns()

        phone.get_by_role("button", name="Approve and switch").click()
        assert f"cycle {number} is promoted" in phone.locator("main").text_content()

        shop.post("pear")
        page.goto(origin := f"http://{urlsplit(url).netloc}/")  # as from a notification
        page.get_by_role("link", name="History").click()
        assert "conflicts with upstream" in page.locator("main").text_content()
        page.get_by_role("link", name="Preview a rollback").click()
        assert "copied, then downgraded" in page.locator("main").text_content()
        page.get_by_role("button", name="Roll back").click()
        page.locator(".outcome.restored").wait_for()
        assert shop.get()["items"] == ["apple", "pear"] and "colour" not in shop.columns()
        assert all(one.startswith(origin) for one in page.fetched)

        # The body is on the same host, and so would get a cookie that had no path of its own.
        assert page.context.cookies(page.url) and not page.context.cookies(shop.url)
        page.get_by_role("button", name="Sign out").click()
        assert page.locator("h1").text_content() == "Sign in"


def test_nothing_can_be_read_or_decided_without_the_magus(shop, resident):
    with ScriptedModel() as model:
        shop.configure("entity", model=model.settings)
    shop.release({"migrations/2.sql": ONE_WAY})
    number = shop.lychd("evolve", code=3)["cycle"]
    assert "lychd serve" in shop.text("altar", code=1)
    resident.start()
    base, origin = (url := link(shop)).partition("/?")[0], f"http://{urlsplit(url).netloc}"
    approve, magus = f"{base}/cycles/{number}/approve", client()
    gateway = {"Authorization": f"Bearer {shop.lychd('token')['token']}"}

    assert magus.get(url, headers={"Host": "rebound.example"}).status_code == 421
    page = magus.get(url)
    form = fields(page)
    assert (
        "ADD colour" in page.text
        and "default-src 'none'" in page.headers["content-security-policy"]
    )

    stranger = client(headers=gateway)
    for path in ("/", "/history", f"/cycles/{number}", f"/cycles/{number}/diff", "/rollback/1"):
        answer = stranger.get(base + path)
        assert answer.status_code == 401 and "Release" not in answer.text
    assert stranger.get(url).status_code == stranger.get(f"{origin}/metrics").status_code == 401
    assert stranger.post(approve, data=form).status_code == 401
    assert stranger.get(f"{origin}/health").json() == {"serving": True}
    assert magus.get(approve).status_code == 405
    assert magus.post(approve, data=form | {"token": ""}).status_code == 403
    assert (
        magus.post(approve, data=form, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    )
    assert magus.post(approve, data=form | {"digest": "0" * 16}).status_code == 409
    late = link(shop)
    for path in (shop.home / "run/altar").glob("link-*"):
        os.utime(path, (0, path.stat().st_mtime - 601))
    assert client().get(late).status_code == 401
    assert shop.step()[0] == "awaiting-consent"

    metrics = shop.lychd("altar", "--metrics-token")
    scraped = client().get(metrics["url"], headers={"Authorization": f"Bearer {metrics['token']}"})
    assert (
        "\nlychd_candidate_waiting 1\n" in scraped.text
        and "\nlychd_body_running 1\n" in scraped.text
    )

    shop.release({"shop.py": DIES_LIVE})
    newer = shop.lychd("evolve", code=3)["cycle"]
    assert magus.post(approve, data=form).status_code == 409
    assert magus.post(f"{base}/cycles/{newer}/approve", data=form).status_code == 409
    assert "No candidate with" in shop.text("approve", "--digest", form["digest"], code=1)
    reason = "--not $(this) one"
    magus.post(
        f"{base}/cycles/{newer}/deny", data=fields(magus.get(f"{base}/")) | {"reason": reason}
    )
    eventually(lambda: shop.step()[0] == "denied")
    assert shop.lychd("show")["reason"] == reason

    shop.lychd("altar", "--sign-out")
    assert magus.get(f"{base}/").status_code == 401


def test_a_second_home_finds_a_port_of_its_own_and_a_rollback_asks_before_it_displaces(shop):
    shop.release({"migrations/2.sql": ONE_WAY})
    shop.promote()
    shop.post("pear")
    assert shop.lychd("rollback", "--dry-run")["ways"] == ["displace"]
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        (shop.home / "run/listen").write_text(f"127.0.0.1:{taken.getsockname()[1]}")
        (resident := Resident(shop)).start()
    try:
        magus = client(follow_redirects=True)
        url = link(shop)
        assert "Nothing waits" in magus.get(url).text
        preview = magus.get(address := url.partition("?")[0] + "rollback/1")
        assert "has 2 rows, and had 1" in preview.text

        watch = magus.post(address, data=fields(preview)).url
        eventually(lambda: "would displace those writes" in magus.get(watch).text, 180)
        magus.post(address, data=fields(preview) | {"data": "displace"})
        eventually(lambda: "Restored" in magus.get(watch).text, 180)

        assert shop.get()["items"] == ["apple"]
        assert magus.post(address, data=fields(preview) | {"data": "keep"}).status_code == 409
    finally:
        resident.close()


def test_an_entitys_pages_and_requests_need_no_body(site):
    site.home.mkdir()
    (site.home / "codex.toml").write_text(
        f'[vessel]\nlisten = "127.0.0.1:{free_port()}"\n'
        '[entity]\nenable = ["scaffold", "ceremonies", "wards", "observer", "memory", "tracker"]\n'
    )
    site.lychd("scaffold", "set", "identity", "--text", "I keep the notes.")
    (resident := Resident(site)).start()
    try:
        gateway, magus = site.lychd("token"), client(follow_redirects=True)
        proposed = client().put(
            f"{gateway['base_url']}/scaffold/blocks/identity",
            headers={"Authorization": f"Bearer {gateway['token']}"},
            json={"text": f"I keep the ferns. {HOSTILE[:-1]}"},
        )
        page = magus.get(url := link(site))
        base = url.partition("/?")[0]
        assert "+I keep the ferns. &lt;img" in page.text and "<img" not in page.text

        answer = fields(page) | {"answer": "approve"}
        assert (
            "Nothing waits"
            in magus.post(f"{base}/requests/{proposed.json()['request']}", data=answer).text
        )

        for name in ("ceremonies", "wards", "observer", "memory", "tracker", "scaffold"):
            shown = magus.get(f"{base}/entities/default/{name}")
            assert shown.status_code == 200 and f"The extension {name} failed" not in shown.text
        assert "(approved: r1)" in shown.text
        assert magus.get(f"{base}/history").status_code == 200

        lost = magus.get(f"{base}/histroy", headers=(browser := {"Accept": "text/html"}))
        assert lost.status_code == 404 and f'href="{urlsplit(base).path}/"' in lost.text
        assert "no such page" in lost.text and "Content-Security-Policy" in lost.headers
        bot = {"Authorization": f"Bearer {gateway['token']}"}
        assert client().get(f"{gateway['base_url']}/nothing", headers=bot | browser).json()["error"]
        assert client().post(gateway["base_url"].replace("v1", "chat/completions")).json()["error"]
    finally:
        resident.close()
