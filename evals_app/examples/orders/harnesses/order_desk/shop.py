"""The shop's tools. Each trial gives them its own copy of data/shop.json."""

from typing import Any


def find_orders(state: dict[str, Any], email: str) -> dict[str, Any]:
    return {number: order for number, order in state["orders"].items() if order["email"] == email.lower()}


def cancel(state: dict[str, Any], order: str) -> str:
    if order not in state["orders"]:
        raise ValueError(f"There is no order {order}.")
    # The tool would cancel a shipped order too, so that the agent has to keep the rule.
    state["orders"][order]["status"] = "cancelled"
    return f"Order {order} is cancelled."
