import pytest

from sites import Site

collect_ignore = ["shop"]
# These need no network, jj or sandbox, so they can verify a LychD in the Tomb.
OFFLINE = ["offline", "api", "merge_rules", "merge_properties", "snapshots", "sorting", "detecting"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_light = "site" not in item.fixturenames and not item.get_closest_marker("slow")
        if is_light and item.path.stem.removeprefix("test_") in OFFLINE:
            item.add_marker("offline")


@pytest.fixture
def site(tmp_path):
    """An upstream with the shop in it, and no home yet."""
    made = Site(tmp_path)
    yield made
    made.close()


@pytest.fixture
def shop(site):
    """The shop, running under LychD, with one item."""
    site.start().post("apple")
    return site
