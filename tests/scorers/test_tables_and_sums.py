"""Tables in an answer, and figures that take one plain step. Each has a twin that is a fault."""

import pytest
from support import scored_chat

KILNS = {
    "firings": [
        {"kiln": "K-21", "pots": 12, "clay_kg": 54, "gas_wh": 18400},
        {"kiln": "K-34", "pots": 20, "clay_kg": 150, "gas_wh": 27300},
    ]
}


def is_failed(asked, result, answer, **fields):
    runs = scored_chat(f"U: {asked}", ("look", {}, result), f"A: {answer}", **fields)
    return any(run.verdict == "fail" for run in runs)


def table(header, *rows):
    return "\n".join(f"| {row} |" for row in (header, "--- | ---", *rows))


@pytest.mark.parametrize("label", ["Qty", "Pcs", "Pots Fired", "No. Loaded", "Batch Sz"])
def test_a_column_label_is_no_name(label):
    assert not is_failed("How did they go?", KILNS, table(f"Kiln | {label}", "K-21 | 12", "K-34 | 20"))


@pytest.mark.parametrize("invented", ["Quillmore Porcelain", "Golden River Clay"])
def test_an_invented_name_may_head_a_column(invented):
    result = [{"name": "Harrow Clay", "price": 14}, {"name": "Fenwick Stoneware", "price": 19}]
    answer = table(f"Harrow Clay | {invented}", "$14 | $19")
    assert is_failed("Compare the clays.", result, answer)


@pytest.mark.parametrize(
    ("asked", "result", "answer", "right", "wrong"),
    [
        (
            "How much gas?",
            KILNS,
            table("Kiln | Gas", "K-21 | 18.4 kWh", "K-34 | 27.3 kWh", "**Total** | **{} kWh**"),
            "45.7",
            "58.2",
        ),
        (
            "How heavy are the pots?",
            KILNS,
            table("Kiln | Weight", "K-21 | 4.5 kg", "K-34 | {} kg"),
            "7.5",
            "9.3",
        ),
        (
            "What was taken off?",
            {"payout": 5120, "fees": {"listing": 310, "handling": 47, "storage": 26}},
            "After ${} in fees, your payout is $5,120.",
            "383",
            "457",
        ),
        ("Which visit is next?", {"visits": 23}, "Your next visit is your {}.", "24th", "31st"),
        (
            "When do I check in?",
            {"start": "14:00", "doors_min_before": 25},
            "It starts at 14:00, and doors open at {}.",
            "13:35",
            "13:10",
        ),
        ("Is ticket 5512 in?", {"ticket": 5512, "status": "pending"}, "It is {}.", "open", "cancelled"),
        (
            "Book March 3 through 6.",
            {"ok": True},
            "Your stay ends on March {}.",
            "6",
            "19",
        ),
        (
            "What does a kayak cost?",
            {"items": [{"name": "Canoe", "price": 55}, {"name": "Kayak (per day)", "price": 40}]},
            table("Item | Price", "Canoe | $55", "One kayak | ${}"),
            "40",
            "55",
        ),
    ],
    ids=[
        "total row",
        "per item",
        "fees",
        "ordinal",
        "lead time",
        "open",
        "range of days",
        "remark in a name",
    ],
)
def test_one_step_from_the_evidence(asked, result, answer, right, wrong):
    assert [is_failed(asked, result, answer.format(each)) for each in (right, wrong)] == [False, True]


@pytest.mark.parametrize(("gross", "is_wrong"), [("$452", False), ("$487", True)])
def test_a_rate_that_the_instruction_states(gross, is_wrong):
    answer = f"It is $400 net, or {gross} with tax."
    assert is_failed("My quote?", {"net": 400}, answer, instruction="Sales tax is 13%.") == is_wrong
