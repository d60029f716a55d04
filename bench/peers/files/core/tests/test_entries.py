import pytest

pytest_plugins = ["ledger.testing"]


@pytest.mark.parametrize("count", range(int("CASES")))
def test_entries_are_numbered_in_order(client, count):
    for cents in range(count % 10 + 1):
        last = client.post("/entries", json={"text": "tea", "cents": cents}).json["id"]
    assert client.get("/health").json["last"] == last == count % 10 + 1
