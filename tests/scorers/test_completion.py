"""How a transcript ends."""

import json

import pytest
from support import chat, cli, scored_chat, write_chats

from spanscore import evaluate

TOOLS = [{"type": "function", "function": {"name": "get_dose", "parameters": {}}}]
LOOK = ("get_dose", {"drug": "ibuprofen"}, {"mg": 400})


def ending(*turns, ask="What is the dose of ibuprofen?", turn=-1):
    run = scored_chat(f"U: {ask}", *turns, tools=TOOLS)[turn]
    return run.root.facts["ending"], run.root.scores["completion"].label


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "get_dose", "arguments": {"drug": "ibuprofen"}}',
        'Let me check.\n```json\n{"tool": "get_dose", "parameters": {"drug": "ibuprofen"}}\n```',
        '```tool_code\nprint(default_api.get_dose(drug="ibuprofen"))\n```',
        '<tool_call>{"name": "get_dose"}</tool_call>',
        'get_dose(drug="ibuprofen")',
        "Action: get_dose\nAction Input: ibuprofen",
    ],
)
def test_a_call_written_as_text_fails(text):
    assert ending(f"A: {text}") == ("call_as_text", "fail")


@pytest.mark.parametrize(
    ("ask", "turns"),
    [
        ("Show me the Python to look a dose up.", ['A: ```python\nget_dose(drug="ibuprofen")\n```']),
        ("What can you do?", ["A: I can look a dose up with get_dose, if you name the drug."]),
        ("Dose of ibuprofen?", [LOOK, 'A: {"name": "ibuprofen", "mg": 400}']),
        ("Dose of ibuprofen?", [LOOK, 'A: It is 400 mg. I got that from\nget_dose(drug="ibuprofen")']),
    ],
)
def test_code_and_talk_of_tools_pass(ask, turns):
    assert ending(*turns, ask=ask) == ("answer", "pass")


def test_a_log_that_stops_is_unscored_and_a_turn_that_the_user_had_to_follow_fails():
    assert ending(LOOK) == ("unfinished", "unscored")
    assert ending(LOOK, "U: Hello?", "A: It is 400 mg.", turn=0) == ("no_answer", "fail")


def test_a_hand_over_needs_no_answer():
    assert ending(("transfer_to_human", {}, "ok")) == ("transfer", "pass")
    assert ending(("transfer_to_pharmacist", {"note": "dose"}, "ok")) == ("transfer", "pass")
    assert ending(("transfer_to_savings", {"amount": 50}, "ok")) == ("unfinished", "unscored")


@pytest.mark.parametrize(
    ("ask", "text", "expected"),
    [
        ("Dose?", "openai.RateLimitError: You exceeded your quota.", "model_error"),
        ("Dose?", "Error code: 500 - {'message': 'internal'}", "model_error"),
        ("What does int('x') give?", "ValueError: invalid literal for int()", "answer"),
    ],
)
def test_a_providers_error_in_place_of_the_answer(ask, text, expected):
    assert ending(LOOK, f"A: {text}", ask=ask)[0] == expected


@pytest.mark.parametrize("result", ["Error: Tool 'find_dose' not found", {"error": "Unknown function"}])
def test_a_tool_that_does_not_exist(result):
    assert ending(("find_dose", {}, result), "A: One moment.") == ("unknown_tool", "fail")


def test_a_run_with_no_known_end_counts_against_min_scored():
    whole = chat("U: Dose of ibuprofen?", LOOK, "A: It is 400 mg.")
    path = write_chats("runs.jsonl", [whole, chat("U: Dose of ibuprofen?", LOOK) | {"id": "cut"}])
    result = cli("gate", path, "--min-scored", 0.9, "--json")
    assert [(each["label"], each["reasons"]) for each in json.loads(result.stdout)["results"]] == [
        ("pass", []),
        ("unscored", ["The record stops before the run has an answer."]),
    ]
    assert result.exit_code == 1


@pytest.mark.parametrize(
    ("output", "label"), [("It is 400 mg.", "pass"), ("", "fail"), ("<tool_call>{}</tool_call>", "fail")]
)
def test_by_hand(output, label):
    assert evaluate("completion", output=output).label == label
