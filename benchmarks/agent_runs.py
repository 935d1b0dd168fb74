"""Alarms on real agent runs, beside the plain baselines."""

import json
import re
from collections import Counter
from pathlib import Path

from labelled_text import read_jsonl

from spanscore.engine.scoring import Scoring, score_session
from spanscore.sources.files.chat import read_chat

TAU = ("tau_airline", "agentrx_retail", "tau2")
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")


def load(data):
    return {path.stem: read_jsonl(path) for path in sorted(Path(data, "trajectories").glob("*.jsonl"))}


def successful_tau(sets):
    return [chat for name in TAU for chat in sets[name] if chat["success"]]


def scored_steps(chat):
    return [step for run in score_session(read_chat(chat), Scoring()) for step in run.steps]


def fails(step, name):
    return name in step.scores and step.scores[name].label == "fail"


def numbers_in(text):
    return {float(number.replace(",", "")) for number in NUMBER.findall(text)}


def text_before(chat, index):
    """All that was not written by the model."""
    return "\n".join(
        str(each.get("content") or "") for each in chat["messages"][:index] if each["role"] != "assistant"
    )


def repeats_a_call(chat):
    """The baseline: the same call with the same result three times."""
    results = {
        each.get("tool_call_id"): each["content"] for each in chat["messages"] if each["role"] == "tool"
    }
    calls = Counter(
        json.dumps([call["function"], results.get(call["id"])])
        for each in chat["messages"]
        for call in each.get("tool_calls") or ()
    )
    return max(calls.values(), default=0) >= 3


def measure(sets, steps_of, show):
    """Rows of: measure, the baseline's hits, spanscore's hits. Each list of hits has a bool for each case."""
    everything = [chat for chats in sets.values() for chat in chats]
    wrong_email = [chat for chat in sets["workbench"] if chat["labels"].get("wrong_email")]
    at_limit = [chat for chat in everything if chat["labels"].get("hit_step_or_time_limit")]
    successful = {name: [chat for chat in chats if chat["success"]] for name, chats in sets.items()}
    successful = {name: chats for name, chats in successful.items() if chats}

    def any_failed(chats, name):
        return [any(fails(step, name) for step in steps_of[chat["id"]]) for chat in chats]

    def ends_unscored(chats):
        roots = ([step for step in steps_of[chat["id"]] if step.parent is None] for chat in chats)
        return [any(root.scores["completion"].label == "unscored" for root in each) for each in roots]

    for chat in (chat for chats in successful.values() for chat in chats):
        for name in ("loop_count", "completion"):
            failures = [step.scores[name] for step in steps_of[chat["id"]] if fails(step, name)]
            for reason in {score.reason for score in failures if not score.inherited}:
                show(name, chat["id"], reason)
    stuck = {"Runs at their step limit": at_limit, "mirage_loops": sets["mirage_loops"]}
    for chat in (chat for chats in stuck.values() for chat in chats):
        if not any_failed([chat], "loop_count")[0]:
            show("missed loop", chat["id"])
    return [
        (
            "WorkBench wrong_email runs caught",
            None,
            [_has_email_finding(steps_of[chat["id"]]) for chat in wrong_email],
        ),
        *(
            (f"{name} caught", list(map(repeats_a_call, chats)), any_failed(chats, "loop_count"))
            for name, chats in stuck.items()
        ),
        *(
            (f"Successful {name}: loops", list(map(repeats_a_call, chats)), any_failed(chats, "loop_count"))
            for name, chats in successful.items()
        ),
        *(
            (f"Successful {name}: completion failed", None, any_failed(chats, "completion"))
            for name, chats in successful.items()
        ),
        *(
            (f"Successful {name}: completion unscored", None, ends_unscored(chats))
            for name, chats in successful.items()
        ),
    ]


def _has_email_finding(steps):
    return any(
        "@" in finding.value
        for step in steps
        if step.kind == "tool"
        for finding in step.scores["groundedness"].findings
    )
