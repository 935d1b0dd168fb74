"""What is a loop, and what only looks like one."""

import pytest
from support import scored_chat

from spanscore import evaluate
from spanscore.config import Settings
from spanscore.engine.scoring import Scoring

LOOK = ("get_order", {"id": 1}, {"state": "open"})
OTHER = ("get_user", {"id": 1}, {"name": "x"})
SEND = ("send_email", {"to": "x"}, "sent")


def counts(*calls):
    steps = [step for step in scored_chat("U: Go.", *calls)[0].steps if step.kind == "tool"]
    return " ".join(
        f"{step.scores['loop_count'].score}{'' if step.scores['loop_count'].passed else '!'}"
        for step in steps
    )


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([LOOK] * 4, "1 2 3! 4!"),
        (
            [
                ("find", args, [])
                for args in ({"a": "X y", "b": 1}, {"b": 1.0, "a": "x  Y"}, {"a": " x y", "b": 1})
            ],
            "1 2 3!",
        ),
        (
            [
                ("find", {}, {"hits": 1, "requestId": f"r{n}", "at": f"2026-01-01T10:00:0{n}Z"})
                for n in range(3)
            ],
            "1 2 3!",
        ),
        ([LOOK, OTHER, LOOK, OTHER], "1 1 2 2!"),
        ([("get_order", {}, {"error": "down"})] * 3, "1 2 3!"),
        ([SEND, SEND], "1 2!"),
        ([("create_ticket", {"text": "x"}, {"id": n}) for n in range(2)], "1 2!"),
        ([("set_mode", {"mode": mode}, "ok") for mode in "abab"], "1 1 1 2!"),
    ],
    ids=[
        "repeat",
        "normalised",
        "volatile fields",
        "cycle",
        "failing",
        "write",
        "write with new id",
        "flip-flop",
    ],
)
def test_loops_fail(calls, expected):
    assert counts(*calls) == expected


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([("list_orders", {"page": n}, [n]) for n in range(3)], "1 1 1"),
        ([("get_job", {}, {"progress": n}) for n in range(3)], "1 1 1"),
        ([LOOK, SEND, LOOK, ("update_order", {"id": 1}, "ok"), LOOK], "1 1 1 1 1"),
        ([("send_email", {"to": "x"}, {"error": "busy"}), SEND], "1 1"),
        ([("toggle_wifi", {}, "off"), ("toggle_wifi", {}, "on")], "1 1"),
    ],
    ids=["paging", "polling", "checking after a change", "a retry that works", "off and on"],
)
def test_progress_is_no_loop(calls, expected):
    assert counts(*calls) == expected


def test_a_user_may_ask_again():
    runs = scored_chat(*["U: And now?", LOOK] * 3)
    assert [run.root.scores["loop_count"].score for run in runs] == [1, 1, 1]


def test_the_same_answer_three_times_in_a_row_fails():
    runs = scored_chat(*["U: Help.", "A: Please restart the device and try again."] * 3)
    assert [run.root.scores["loop_count"].label for run in runs[1:]] == ["pass", "fail"]


def test_evaluate_counts_a_list_of_calls():
    assert evaluate("loop_count", calls=[{"name": "find", "args": {"q": "x"}, "result": []}] * 3).score == 3
    assert evaluate("loop_count", calls=[]).label == "unscored"


def label(*calls, ask="Go.", answer="Done.", **settings):
    scoring = Scoring(Settings(**settings))
    return (
        scored_chat(f"U: {ask}", *calls, f"A: {answer}", scoring=scoring)[0].root.scores["loop_count"].label
    )


def polls(*states):
    return [("get_export", {"id": "e1"}, {"state": state}) for state in states]


REWORDED = ["reset badge reader", "badge reader reset steps", "how to reset a reader", "reader restart"]
REWORDED += ["restart the badge reader", "badge reader manual"]
DENIED = {"error": "Permission denied"}
ROLL = ("roll_die", {}, {"value": 4})


@pytest.mark.parametrize(
    "calls",
    [
        [("read_file", {"path": f"/etc/app{n}.conf"}, DENIED) for n in range(6)],
        [("search_wiki", {"query": query}, {"results": []}) for query in REWORDED],
        [("search_wiki", {"query": query}, {"results": ["Parking"], "ms": len(query)}) for query in REWORDED],
        [("run_build", {}, {"worker": n, "log": "missing header zlib.h"}) for n in (48213, 48277, 48391)],
        [("run_build", {}, f"Build {n} stopped: missing header") for n in ("a91f3c", "0be77d", "c4d210")],
        polls(*["running"] * 4),
        polls(*["running"] * 20, "done"),
    ],
    ids=["same error", "finds nothing", "finds the same", "noisy number", "noisy id", "no end", "too long"],
)
def test_getting_nowhere_fails(calls):
    assert label(*calls) == "fail"


@pytest.mark.parametrize(
    ("calls", "ask"),
    [
        (polls("running", "running", "running", "done"), "Export it."),
        ([ROLL] * 3, "Let us play."),
        ([("move_arm", {"way": "left"}, {"x": n}) for n in range(3)], "Three notches left."),
        ([each for n in "abc" for each in (("flash", {"board": n}, "flashed"), LOOK)], "Flash all."),
        ([("send_email", {"to": "x"}, "502 upstream timeout, nothing sent"), SEND], "Mail x."),
        ([SEND, SEND], "Send the mail twice."),
        ([("read_sensor", {}, {"celsius": n}) for n in (20.5, 21.0, 21.5)], "Watch the oven."),
        (
            [("get_host", {"name": name}, DENIED) for name in ["ash", "elm", "oak", "fir", "yew"]],
            "ash elm oak fir yew",
        ),
    ],
    ids=[
        "poll",
        "dice",
        "counted",
        "a check after each",
        "a retry",
        "asked twice",
        "readings",
        "the user's list",
    ],
)
def test_what_is_meant_to_repeat_passes(calls, ask):
    assert label(*calls, ask=ask) == "pass"


@pytest.mark.parametrize("ask", ["I was mailed twice. Send it.", "Send it for ticket HD-2 emails."])
def test_a_count_that_is_no_request_excuses_nothing(ask):
    assert label(SEND, SEND, ask=ask) == "fail"


def test_settings_beat_every_guess():
    assert label(*[LOOK] * 5, tools={"get_order": {"repeats": True}}) == "pass"
    assert label(*[ROLL] * 3, tools={"roll_*": {"repeats": False}}) == "fail"
    assert label(LOOK, LOOK, tools={"get_order": {"writes": True}}) == "fail"
    assert label(SEND, SEND, tools={"send_email": {"writes": False}}) == "pass"


@pytest.mark.parametrize(
    ("ask", "answer", "expected"),
    [
        ("Where is parcel PX-9012?", "It is on its way. " * 40, "fail"),
        ("Write 'I will not shout' 40 times.", "I will not shout. " * 40, "pass"),
        ("List the racks.", " ".join(f"Rack {n} is in good order." for n in range(40)), "pass"),
    ],
)
def test_a_phrase_said_again_and_again(ask, answer, expected):
    assert label(LOOK, ask=ask, answer=answer) == expected
