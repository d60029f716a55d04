"""The resident Vessel, against a real upstream, body and notification server."""

from datetime import UTC, datetime, timedelta

import pytest

from residents import TOKEN, Inbox, Resident
from sites import commit

pytestmark = pytest.mark.slow


@pytest.fixture
def inbox():
    with Inbox().open() as opened:
        yield opened


@pytest.fixture
def resident(shop, inbox):
    """Set up, and not yet started."""
    (shop.home / "phone").write_text(inbox.url + "\n")
    shop.configure("vessel", poll="1s", notify={"phone": {"file": "phone"}})
    shop.configure("consent", preauthorize=["docs"])
    made = Resident(shop)
    yield made
    made.close()


def states(site):
    return [
        s for (s,) in site.sql("SELECT state FROM cycles WHERE id > 1", site.home / "journal.db")
    ]


def docs(site, text):
    return commit(site.upstream, text, {"README.md": text})


def running_docs(site):
    return (site.home / "crypt/current/src/README.md").read_text()


def window(opens_in, closes_in):
    now = datetime.now(UTC)
    return "-".join(f"{now + timedelta(minutes=n):%H:%M}" for n in (opens_in, closes_in))


def test_it_promotes_what_is_preauthorized_and_parks_the_rest_once(shop, resident, inbox):
    resident.start()
    docs(shop, "Better docs")
    assert "Generation 2 is running" in inbox.wait("cycle 2 was promoted")
    assert running_docs(shop) == "Better docs"

    shop.release()
    assert "lychd approve 3" in inbox.wait("cycle 3 needs your consent")
    shop.release()
    (shop.home / "asks/cycle").touch()
    resident.polls()
    resident.stop()
    resident.start()
    resident.polls()
    assert states(shop) == ["promoted", "awaiting-consent"]

    assert shop.lychd("approve", 3)["outcome"] == "promoted"
    inbox.wait("cycle 4 needs your consent")
    shop.lychd("deny")
    resident.polls()
    assert shop.lychd("rollback")["outcome"] == "restored"
    inbox.wait("cycle 5 restored an earlier generation")
    resident.polls()
    resident.stop()
    assert inbox.titles == [
        "cycle 2 was promoted",
        "cycle 3 needs your consent",
        "cycle 3 was promoted",
        "cycle 4 needs your consent",
        "cycle 5 restored an earlier generation",
    ]
    assert TOKEN not in resident.log
