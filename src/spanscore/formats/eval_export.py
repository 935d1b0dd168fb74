"""Writes failing runs as an ADK eval set, with the configs that `adk eval` and `adk optimize` take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from spanscore.config import Settings
from spanscore.formats.cases import RUBRICS
from spanscore.job import given_arguments, needed_answer, needed_calls
from spanscore.run import Run
from spanscore.score import ADHERENCE, COMPLETION, GROUNDEDNESS, LOOP_COUNT

EXPECTATIONS = "expectations"
METRICS = (GROUNDEDNESS, LOOP_COUNT, ADHERENCE, COMPLETION, EXPECTATIONS)


def eval_case(case_id: str, app_name: str, runs: Sequence[Run], settings: Settings) -> dict[str, Any]:
    """The user's side, and the sound part of what the agent did. Nothing that it said becomes expected."""
    asked = [run for run in runs if run.user_message]
    turns = [_turn(asked[: at + 1], settings) for at in range(len(asked))]
    rubric_id, text = RUBRICS[needed_answer(asked[-1])]
    turns[-1]["rubrics"] = [{"rubric_id": rubric_id, "rubric_content": {"text_property": text}}]
    return {
        "eval_id": case_id,
        "conversation": turns,
        "session_input": {"app_name": app_name, "user_id": "user", "state": runs[0].state},
    }


def _turn(so_far: Sequence[Run], settings: Settings) -> dict[str, Any]:
    messages = [run.user_message for run in so_far]
    uses: list[dict[str, Any]] = []
    for call in needed_calls(so_far[-1], settings):
        use = {"name": call.name, "args": given_arguments(call, messages)}
        # ADK's evaluation does not see the calls inside an AgentTool.
        if use not in uses and not any(each.kind == "tool" for each in call.ancestors()):
            uses.append(use)
    return {
        "invocation_id": f"turn-{len(so_far)}",
        "user_content": {"role": "user", "parts": [{"text": messages[-1]}]},
        "intermediate_data": {"tool_uses": uses},
    }


def eval_config() -> dict[str, Any]:
    return {
        "criteria": dict.fromkeys(METRICS, 1.0),
        "custom_metrics": {
            name: {"code_config": {"name": f"spanscore.adk.eval_metrics.{name}"}} for name in METRICS
        },
    }


def sampler_config(app_name: str, eval_set_id: str) -> dict[str, Any]:
    return {"eval_config": eval_config(), "app_name": app_name, "train_eval_set": eval_set_id}
