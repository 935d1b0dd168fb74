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


GATES = {"north_gate": "locked", "south_gate": "unlocked", "pump": "online", "firing": "in_progress"}
KILNS = [
    {"name": "Old Bertha", "built": "1998-04-02", "lit": True},
    {"name": "Little Ember", "built": "2016-09-30", "lit": False},
]
GLAZE = {"name": "Tenmoku", "oxides": ["iron", "barium"], "unsuitable_for": ["porcelain"]}


@pytest.mark.parametrize(
    ("result", "good", "bad"),
    [
        (GATES, "The north gate is locked.", "The south gate is locked."),
        (GATES, "The pump by the south gate is online.", "The pump is offline."),
        (GATES, "The north gate is locked, and the south gate is unlocked.", "Everything is locked."),
        (GATES, "The firing is running.", "The firing is finished."),
        (KILNS, "Old Bertha is lit.", "All kilns are lit."),
        (KILNS, "Nothing else is lit.", "None of the kilns is lit."),
        (
            [each | {"lit": True} for each in KILNS],
            "Little Ember is the newest.",
            "Little Ember is the oldest.",
        ),
        (GATES, "The firing is running, so you can go.", "The firing is finished, so you can unload."),
        ([{"cracks": "not found"}], "Cracks were not found.", "Cracks were found."),
        (
            [GLAZE, {"name": "Celadon", "oxides": ["iron"]}],
            "Celadon has no barium.",
            "Tenmoku has no barium either.",
        ),
        (
            {"note": "The door must not be opened without gloves."},
            "The door must not be opened without gloves.",
            "The door must be opened without gloves.",
        ),
        (
            [{"name": "Ines Varga", "phone": "030 5550 141"}, {"name": "Tove Lind", "phone": "030 5550 977"}],
            "Ines Varga is on 030 5550 141.",
            "Ines Varga is on 030 5550 977.",
        ),
        (
            [
                {"potter": name, "clay": clay}
                for name, clay in zip("ABCDE", ["red"] * 4 + ["white"], strict=True)
            ],
            "You need four red bags.",
            "You need three red bags.",
        ),
        (
            {"note": "Clay and tools. Firing is not included."},
            "Firing is not included.",
            "Firing is included, along with clay and tools.",
        ),
        (GLAZE, "Tenmoku is in stock.", "[Glaze Name] is in stock."),
        ({"now": 40, "before": 55}, "Sales fell, to 40 from 55.", "Sales rose, to 40 from 55."),
        (GLAZE, "It contains no lead.", "It does not contain barium."),
        (GLAZE, "It does not support porcelain.", "Tenmoku has no iron."),
        (
            MONTHS,
            "Visits were higher in February than in January.",
            "Visits were lower in February than in January.",
        ),
        (
            {"from": "2025-03-03", "to": "2025-03-07"},
            "It is hired for four nights, from March 3 to March 7.",
            "It is hired for six nights, from March 3 to March 7.",
        ),
        (
            {"note": "Resistant to frost. Needs staking in summer."},
            "By the label, this rose is resistant to frost and is a tall one.",
            "By the label, this rose is not resistant to frost and is a tall one.",
        ),
    ],
)
def test_the_state_of_things(result, good, bad):
    found = [problem("U: How are things?", ("get_kilns", {}, result), f"A: {each}") for each in (good, bad)]
    assert [each is not None for each in found] == [False, True]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Both plots have been released.", "claims success after the tool returned an error"),
        ("All plots are released now.", "claims success after the tool returned an error"),
        ("P-12 is released, but P-14 is still let.", None),
    ],
)
def test_one_failure_among_successes(answer, expected):
    calls = ("delete_plot", {"id": "P-12"}, "ok"), ("delete_plot", {"id": "P-14"}, {"error": "still let"})
    assert problem("U: Release P-12 and P-14.", *calls, f"A: {answer}") == expected


@pytest.mark.parametrize(("member", "expected"), [("M-31", None), ("M-77", "belongs to another record")])
def test_the_id_of_a_namesake(member, expected):
    found = [{"id": "M-31", "name": "Tove Lindgren"}, {"id": "M-77", "name": "Tova Lindqvist"}]
    turns = "U: Suspend Tove Lindgren.", ("find_member", {"name": "Tove Lindgren"}, found)
    assert problem(*turns, ("suspend_member", {"member_id": member}, "ok")) == expected


@pytest.mark.parametrize(("amount", "expected"), [("$275", None), ("$193", "is in no evidence")])
def test_an_amount_in_a_message_to_someone(amount, expected):
    turns = "U: Tell Pellam's holder the rent.", ("get_stall", {"name": "Pellam"}, STALLS[1])
    assert problem(*turns, ("send_note", {"message": f"Your rent is {amount}."}, "ok")) == expected


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (("send_note", {"message": "Dear [Holder Name], your rent is due."}), "is a placeholder"),
        (("reserve_stall", {"stall": "the holder's stall"}), "describes a record and names none"),
        (("charge_rent", {"ledger": "L-4410", "amount": 420}), "belongs to another record"),
        (("charge_rent", {"ledger": "L-4410", "amount": 275}), None),
    ],
)
def test_what_a_write_is_given(call, expected):
    rows = [
        {"name": "Pellam", "ledger": "L-4410", "rent": 275},
        {"name": "Quarry", "ledger": "L-9032", "rent": 420},
    ]
    assert problem("U: Deal with Pellam.", ("list_stalls", {}, rows), (*call, "ok")) == expected


@pytest.mark.parametrize(
    ("result", "expected"), [({"ok": True}, "denies what a tool did"), ({"error": "taken"}, None)]
)
def test_a_failure_that_did_not_happen(result, expected):
    turns = "U: Reserve Pellam.", ("reserve_stall", {"name": "Pellam"}, result)
    assert problem(*turns, "A: Sorry, I couldn't reserve it.") == expected
