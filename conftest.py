import pytest

# These need no network, jj or sandbox, so they can verify a LychD in the Tomb. So do the quick
# tests of the bundled extensions.
OFFLINE = [
    "offline",
    "api",
    "merge_rules",
    "merge_properties",
    "snapshots",
    "sorting",
    "detecting",
    "host",
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        is_long = any(map(item.get_closest_marker, ("slow", "exhaustive")))
        is_bundled = item.path.is_relative_to(config.rootpath / "extensions")
        is_listed = item.path.stem.removeprefix("test_") in OFFLINE
        if (is_bundled or is_listed) and not is_long and "site" not in item.fixturenames:
            item.add_marker("offline")
