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
    tau = successful_tau(sets)
    everything = [chat for chats in sets.values() for chat in chats]
    wrong_email = [chat for chat in sets["workbench"] if chat["labels"].get("wrong_email")]
    at_limit = [chat for chat in everything if chat["labels"].get("hit_step_or_time_limit")]
    successful = [chat for chat in everything if chat["success"]]

    def any_failed(chats, name, kinds=("tool", "llm", "agent")):
        return [
            any(fails(step, name) and step.kind in kinds for step in steps_of[chat["id"]]) for chat in chats
        ]

    for chat in successful:
        for reason in {
            step.scores["loop_count"].reason
            for step in steps_of[chat["id"]]
            if fails(step, "loop_count") and not step.children
        }:
            show("loops", chat["id"], reason)
    return [
        ("Successful tau runs: flagged for adherence", None, any_failed(tau, "instruction_adherence")),
        (
            "WorkBench wrong_email runs caught",
            None,
            [_has_email_finding(steps_of[chat["id"]]) for chat in wrong_email],
        ),
        (
            "Runs at their step limit caught",
            list(map(repeats_a_call, at_limit)),
            any_failed(at_limit, "loop_count"),
        ),
        (
            "Successful runs flagged as loops",
            list(map(repeats_a_call, successful)),
            any_failed(successful, "loop_count"),
        ),
    ]


def _has_email_finding(steps):
    return any(
        "@" in finding.value
        for step in steps
        if step.kind == "tool"
        for finding in step.scores["groundedness"].findings
    )
