import pytest

pytest_plugins = ["ledger.testing"]


@pytest.mark.parametrize("count", range(int("CASES")))
def test_the_report_has_the_balance(client, count):
    amounts = range(count % 10 + 1)
    for cents in amounts:
        client.post("/entries", json={"text": "tea", "cents": cents})
    assert client.get("/NAME").json["balance"] == sum(amounts)
