"""Groundedness of a tool call's arguments."""

import pytest
from support import RESTAURANTS, last_score

from spanscore.config import Settings
from spanscore.engine.scoring import Scoring

ASKED = "U: I am Mia Li (mia@example.com), order 9502127. Fly from Chicago on May 20. Refund 2 meals."
SCHEMA = {
    "type": "object",
    "properties": {
        "cabin": {"anyOf": [{"$ref": "#/$defs/Cabin"}, {"type": "null"}]},
        "city": {"type": "string", "default": "Oslo"},
        "user_id": {"type": "string", "description": "Such as sara_doe_496."},
    },
    "$defs": {"Cabin": {"enum": ["Premium Plus"]}},
}
TOOLS = [{"function": {"name": "book", "parameters": SCHEMA}}]


def checked(args, tool="book", **fields):
    turns = ASKED, ("search", {}, RESTAURANTS), (tool, args, "ok")
    return last_score("groundedness", *turns, tools=TOOLS, **fields)


@pytest.mark.parametrize(
    "args",
    [
        {"restaurant": "linden kitchen"},
        {"order_id": "#W9502127"},
        {"order_id": 9502127},
        {"to": "Mia@Example.com"},
        {"passenger": {"first_name": "Mia", "last_name": "Li"}},
        {"origin": "ORD"},
        {"date": "2026-05-20"},
        {"amount": 49.0},
        {"amount_cents": 2450},
        {"cabin": "Premium Plus"},
        {"city": "Oslo"},
    ],
)
def test_an_argument_from_the_evidence_or_the_schema_passes(args):
    assert checked(args).label == "pass"


@pytest.mark.parametrize(
    ("args", "path"),
    [
        ({"restaurant": "Linden Garden"}, "restaurant"),
        ({"restaurant": "green lotus"}, "restaurant"),
        ({"order_id": "#W9502128"}, "order_id"),
        ({"user_id": "sara_doe_496"}, "user_id"),
        ({"to": "mia.li@example.com"}, "to"),
        ({"guests": [{"name": "Mia Li"}, {"name": "Tom Ray"}]}, "guests[1].name"),
        ({"amount": 77.7}, "amount"),
        ({"date": "2026-06-02"}, "date"),
    ],
)
def test_an_invented_argument_fails_with_its_path(args, path):
    score = checked(args)
    assert (score.label, score.findings[0].path) == ("fail", path)


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("book", {"query": "Best Vegan Food 2031"}),
        ("book", {"note": "Window seat for Aunt Rosa, 12 of us"}),
        ("book", {"limit": 25, "max_price": 80, "urgent": True}),
        ("create_event", {"event_name": "Team Dinner Kickoff"}),
        ("get_flights", {"date": "2026-05-23"}),
        ("book", {}),
    ],
)
def test_queries_free_text_and_choices_are_not_inventions(tool, args):
    assert checked(args, tool).label == "unscored"


@pytest.mark.parametrize(
    ("pattern", "label"),
    [("book", "unscored"), ("book.ref*", "unscored"), ("*.reference", "unscored"), ("book.other", "fail")],
)
def test_a_tool_or_an_argument_can_be_exempt(pattern, label):
    assert checked({"reference": "X-99182"}, scoring=Scoring(Settings(exempt=[pattern]))).label == label


def test_an_undeclared_key_is_not_named_without_capture():
    assert "secret" not in checked({"secret_id": "X-99182"}).safe_reason
    assert "user_id" in checked({"user_id": "X-99182"}).safe_reason
