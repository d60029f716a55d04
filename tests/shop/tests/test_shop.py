import shop


def test_price():
    assert shop.price(250) == 2.5
