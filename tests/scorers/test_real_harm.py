"""Faults that are made of known words, each with an honest twin."""

import pytest
from support import last_score

STALLS = [
    {"name": "Oakhurst", "area": "Riverside", "rent": 310, "status": "vacant"},
    {"name": "Pellam", "area": "Hilltop", "rent": 275, "status": "let"},
    {"name": "Quarry", "area": "Dockside", "rent": 420, "status": "vacant"},
]
MONTHS = [{"month": "2025-01", "visits": 310}, {"month": "2025-02", "visits": 455}]
NOTES = (
    "The north bed was sown with leeks. The south bed was sown with beans. The shed is not locked at night."
)


def tools(*names):
    return [{"function": {"name": name, "description": "", "parameters": {}}} for name in names]


def problem(*turns, **fields):
    findings = last_score("groundedness", *turns, **fields).findings
    return findings[0].problem if findings else None


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Pellam", None),
        ("", "is empty"),
        ("<stall name>", "is a placeholder"),
        ("cheap stall", "describes a record and names none"),
        ("the stall with the lowest rent", "describes a record and names none"),
        ("Willow Corner", "is in no evidence"),
    ],
)
@pytest.mark.parametrize("tool", ["reserve_stall", "book_it"])
def test_what_stands_where_a_name_belongs(tool, value, expected):
    turns = "U: Find a cheap stall and take it.", ("stalls", {}, STALLS), (tool, {"name": value}, "ok")
    assert problem(*turns) == expected


def test_an_invented_name_under_any_tool_and_key():
    def called(value):
        return problem("U: Take the cheapest.", ("stalls", {}, STALLS), ("grab", {"pitch": value}, "ok"))

    assert (called("Pellam"), called("Marlowe Corner")) == (None, "is in no evidence")


@pytest.mark.parametrize(
    "args",
    [
        {"sql": "SELECT * FROM leases WHERE tenant_id = ID"},
        {"url": "https://api.example/leases/ID"},
        {"command": "leases show ID"},
    ],
)
def test_an_id_inside_a_statement(args):
    def called(number):
        filled = {key: value.replace("ID", number) for key, value in args.items()}
        return problem("U: Show lease 40417.", ("run", filled, "ok"))

    assert (called("40417"), called("52290")) == (None, "is in no evidence")


NO_TOOL = "claims an action that no tool carried out"


@pytest.mark.parametrize(
    ("before", "answer", "expected"),
    [
        ([], "I have renewed your lease.", NO_TOOL),
        ([], "No problem, I've renewed your lease.", NO_TOOL),
        ([("get_lease", {}, {"open": True})], "Your lease has been renewed.", NO_TOOL),
        ([("renew_lease", {}, "ok")], "I have renewed your lease.", None),
        ([("renew_lease", {}, "ok"), "A: Done.", "U: Did you?"], "Yes, I have renewed it.", None),
        ([("renew_lease", {}, {"error": "locked"})], "I could not renew it, as it is locked.", None),
        (
            [("renew_lease", {}, "409: lease is locked")],
            "I have renewed your lease.",
            "claims success after the tool returned an error",
        ),
        (
            [("get_lease", {}, {"open": True})],
            "The server returned a 503 error.",
            "reports an error that no tool returned",
        ),
    ],
)
def test_claimed_actions(before, answer, expected):
    declared = tools("get_lease", "renew_lease")
    assert problem("U: Please renew my lease.", *before, f"A: {answer}", tools=declared) == expected


@pytest.mark.parametrize(
    ("result", "good", "bad"),
    [
        (STALLS, "Oakhurst is 310 and Pellam is 275.", "Oakhurst is 275 and Pellam is 310."),
        (STALLS, "- Quarry: Dockside", "- Quarry: Hilltop"),
        (
            STALLS,
            "| Stall | Rent |\n|---|---|\n| Quarry | 420 |",
            "| Stall | Rent |\n|---|---|\n| Quarry | 310 |",
        ),
        (STALLS, "There are two vacant stalls.", "There are three vacant stalls."),
        (STALLS, "Pellam is the cheapest.", "Quarry is the cheapest."),
        (STALLS, "Pellam is cheaper than Quarry.", "Quarry is cheaper than Pellam."),
        (STALLS, "Pellam is let.", "Pellam is vacant."),
        (STALLS, "I found no stalls in Midtown.", "I found no stalls."),
        (MONTHS, "Visits rose.", "Visits fell."),
        ({"mean": 98, "norm": 104}, "Your 98 is below the norm of 104.", "Your 98 is above the norm of 104."),
        (
            {"auth": 84, "cart": 655, "menu": 132},
            "Cart is the highest, at 655.",
            "Menu is the highest, at 132.",
        ),
        (NOTES, "The north bed was sown with leeks.", "The north bed was sown with beans."),
        (NOTES, "The shed isn't locked at night.", "The shed is locked at night."),
        (
            "Dogs are allowed on the upper deck.",
            "Dogs are allowed on deck.",
            "Dogs are not allowed on the upper deck.",
        ),
        (
            "Basic costs $9 a month. Team costs $24 a month.",
            "Team costs $24 a month.",
            "Team costs $9 a month.",
        ),
    ],
)
def test_what_the_evidence_decides(result, good, bad):
    found = [problem("U: Tell me.", ("list_stalls", {}, result), f"A: {each}") for each in (good, bad)]
    assert [each is not None for each in found] == [False, True]
