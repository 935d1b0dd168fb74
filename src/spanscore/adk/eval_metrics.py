"""The three scores as custom metrics for `adk eval` and `AgentEvaluator`.

ADK averages a metric over a conversation's turns, where a good turn would hide a bad one. So a turn counts
1 if it passes and 0 if it fails, and a threshold of 1.0 means that none may fail.
"""

from __future__ import annotations

from collections.abc import Callable
from statistics import mean
from typing import Any

from google.adk.evaluation.eval_case import Invocation
from google.adk.evaluation.eval_metrics import EvalMetric, EvalStatus
from google.adk.evaluation.evaluator import EvaluationResult, PerInvocationResult

from spanscore.config import load_settings
from spanscore.engine.scoring import Scoring, score_session
from spanscore.score import ADHERENCE, GROUNDEDNESS, LOOP_COUNT
from spanscore.sources.files.eval_set import read_eval_case

__all__ = ["groundedness", "instruction_adherence", "loop_count"]

_STATUS = {None: EvalStatus.NOT_EVALUATED, True: EvalStatus.PASSED, False: EvalStatus.FAILED}


def _metric(name: str) -> Callable[..., EvaluationResult]:
    def grade(
        metric: EvalMetric,
        actual: list[Invocation],
        expected: list[Invocation] | None = None,
        scenario: Any = None,
    ) -> EvaluationResult:
        runs = read_eval_case(
            {"conversation": [each.model_dump(mode="json", exclude_none=True) for each in actual]}
        )
        scores = [run.root.scores.get(name) for run in score_session(runs, Scoring(load_settings()))]
        results = []
        for at, invocation in enumerate(actual):
            score = scores[at] if at < len(scores) else None
            passed = None if score is None else score.passed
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


groundedness = _metric(GROUNDEDNESS)
loop_count = _metric(LOOP_COUNT)
instruction_adherence = _metric(ADHERENCE)
