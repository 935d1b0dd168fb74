"""The scores as custom metrics for `adk eval` and `AgentEvaluator`.

ADK averages a metric over a conversation's turns, where a good turn would hide a bad one. So a turn counts
1 if it passes and 0 if it fails, and a threshold of 1.0 means that none may fail. `AgentEvaluator` fails a
metric that has no number, so a case with nothing to score counts 1 too.
"""

from __future__ import annotations

from collections.abc import Callable
from statistics import mean
from typing import Any

from google.adk.evaluation.eval_case import Invocation
from google.adk.evaluation.eval_metrics import EvalMetric, EvalStatus
from google.adk.evaluation.evaluator import EvaluationResult, PerInvocationResult

from spanscore.adk.evaluated import agents_named
from spanscore.config import load_settings
from spanscore.engine.scoring import Scoring, score_session
from spanscore.formats.cases import case_of
from spanscore.gate import unmet_expectations
from spanscore.run import Run
from spanscore.score import ADHERENCE, COMPLETION, GROUNDEDNESS, LOOP_COUNT
from spanscore.sources.files.eval_set import events_of, read_eval_case

__all__ = ["completion", "expectations", "groundedness", "instruction_adherence", "loop_count"]

_STATUS = {None: EvalStatus.NOT_EVALUATED, True: EvalStatus.PASSED, False: EvalStatus.FAILED}

# From the runs and the expected turns, whether each turn passes.
_Grader = Callable[[list[Run], list[Invocation]], list[bool | None]]


def _metric(grader: _Grader) -> Callable[..., EvaluationResult]:
    def grade(
        metric: EvalMetric,
        actual: list[Invocation],
        expected: list[Invocation] | None = None,
        scenario: Any = None,
    ) -> EvaluationResult:
        case = _as_case(actual)
        authors = {str(event.get("author")) for turn in case["conversation"] for event in events_of(turn)}
        authors |= {name for each in actual if each.app_details for name in each.app_details.agent_details}
        agents = agents_named(authors - {"user", "agent"})
        runs = score_session(read_eval_case(case, agents, is_over=True), Scoring(load_settings()))
        grades = grader(runs, expected or [])
        if all(each is None for each in grades):
            grades = [*(None for _ in actual[1:]), True]
        results = []
        for at, invocation in enumerate(actual):
            passed = grades[at] if at < len(grades) else None
            results.append(
                PerInvocationResult(
                    actual_invocation=invocation,
                    expected_invocation=expected[at] if expected and at < len(expected) else None,
                    score=None if passed is None else float(passed),
                    eval_status=_STATUS[passed],
                )
            )
        graded = [result.score for result in results if result.score is not None]
        threshold = metric.criterion.threshold if metric.criterion else 1.0
        return EvaluationResult(
            overall_score=mean(graded) if graded else None,
            overall_eval_status=_STATUS[mean(graded) >= threshold if graded else None],
            per_invocation_results=results,
        )

    return grade


def _as_case(turns: list[Invocation]) -> dict[str, Any]:
    conversation = [each.model_dump(mode="json", exclude_none=True) for each in turns]
    return {"eval_id": "case", "conversation": conversation}


def _by_score(name: str) -> _Grader:
    return lambda runs, _: [run.root.scores[name].passed if name in run.root.scores else None for run in runs]


def _by_expectations(runs: list[Run], expected: list[Invocation]) -> list[bool | None]:
    """The gate's check of a whole case, which counts for its last turn."""
    if not expected:
        return []
    return [*(None for _ in runs[1:]), not unmet_expectations(case_of(_as_case(expected)), runs)]


groundedness = _metric(_by_score(GROUNDEDNESS))
loop_count = _metric(_by_score(LOOP_COUNT))
instruction_adherence = _metric(_by_score(ADHERENCE))
completion = _metric(_by_score(COMPLETION))
expectations = _metric(_by_expectations)
