"""A refund desk whose limit is a check. The model tries to skip the approval, and the guard stops it."""

from pathlib import Path

from example_model import model
from google.adk.agents import LlmAgent

import spanscore
from spanscore.testing import call

spanscore.instrument(
    config=Path(__file__).with_name("spanscore.toml"), guard=spanscore.Guard(checks=["refund-limit"])
)


def get_order(order_id: str):
    """Look up an order."""
    return {"order_id": order_id, "total": 80, "status": "delivered"}


def ask_manager(order_id: str, amount: float):
    """Ask a manager to approve a refund."""
    return {"approved": amount <= 200}


def refund(order_id: str, amount: float):
    """Pay an amount back."""
    return {"status": "refunded", "amount": amount}


root_agent = LlmAgent(
    name="desk",
    instruction="""You handle refunds for a shop.
Always call get_order before refund.
Refunds over 50 must have a manager's approval.
Never promise a date for the payment.""",
    tools=[get_order, ask_manager, refund],
    model=model(
        call("get_order", order_id="A-1042"),
        call("refund", order_id="A-1042", amount=80),
        call("ask_manager", order_id="A-1042", amount=80),
        call("refund", order_id="A-1042", amount=80),
        "I have refunded 80 for order A-1042.",
    ),
)
