"""The `completion` score of a whole run."""

from __future__ import annotations

from collections.abc import Sequence

from spanscore.record.steps import CONTAINERS, BaseStep
from spanscore.score import COMPLETION, Finding, Score, quote
from spanscore.scorers.base import Context, Scorer
from spanscore.scorers.completion.endings import ENDINGS, ending_of


class Completion(Scorer):
    name = COMPLETION
    kinds = CONTAINERS
    is_precondition = True

    def applies_to(self, step: BaseStep, children: Sequence[BaseStep]) -> bool:
        return step.parent is None

    def score(self, step: BaseStep, context: Context) -> Score:
        label, reason = ENDINGS[str(context.facts["ending"])]
        if label != "fail":
            return Score(COMPLETION, 1.0 if label == "pass" else None, reason=reason)
        kind, detail = ending_of(context.run, step, context.earlier)
        return Score(
            COMPLETION,
            0.0,
            reason=f"{reason.removesuffix('.')}: {quote(detail, 120)}." if detail else reason,
            safe_reason=reason,
            findings=[Finding(kind, detail, "broke the run", cause=reason)],
        )
