import pytest

from sites import Site

collect_ignore = ["shop"]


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
