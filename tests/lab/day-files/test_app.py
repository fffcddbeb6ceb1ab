import pytest

from app import app, total


@pytest.mark.parametrize("price", range(150))
def test_one_item_costs_its_price(price):
    assert total(price, 1) == price


def test_quantity_counts():
    assert total(250, 4) == 1000


@pytest.mark.parametrize("number", range(1, 101))
def test_order_is_found(number):
    assert app.test_client().get(f"/orders/{number}").json["id"] == number
