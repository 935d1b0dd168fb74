"""The `completion` score of a whole run."""

from __future__ import annotations

from collections.abc import Sequence

from spanscore.record.steps import CONTAINERS, BaseStep, ModelCall, RunStart
from spanscore.score import COMPLETION, Finding, Score, quote
from spanscore.scorers.base import Context, Scorer
from spanscore.scorers.completion.endings import ENDINGS, Ending, ending_of


class Completion(Scorer):
    name = COMPLETION
    kinds = CONTAINERS
    is_precondition = True

    def applies_to(self, step: BaseStep, children: Sequence[BaseStep]) -> bool:
        return step.parent is None

    def score(self, step: BaseStep, context: Context) -> Score:
        ending = Ending(str(context.facts["ending"]))
        has_failed = ENDINGS[ending.kind][0] == "fail"
        return _score(ending_of(context.run, step, context.earlier) if has_failed else ending)

    def evaluate(self, output: str, input: str = "") -> Score:
        return _score(ending_of(RunStart(user_message=input), ModelCall(name="model", text=output), ()))


def _score(ending: Ending) -> Score:
    label, reason = ENDINGS[ending.kind]
    if label != "fail":
        return Score(COMPLETION, 1.0 if label == "pass" else None, reason=reason)
    return Score(
        COMPLETION,
        0.0,
        reason=f"{reason.removesuffix('.')}: {quote(ending.detail, 120)}." if ending.detail else reason,
        safe_reason=reason,
        findings=[Finding(ending.kind, ending.detail, "broke the run", cause=reason)],
    )
