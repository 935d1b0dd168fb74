"""From a step's own scores to its result: the worst of each score at or below it, and the run's verdict."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from spanscore.record.result import SHED_REASONS, Result
from spanscore.record.steps import BaseStep, RunStart
from spanscore.score import Facts, Score, badness, is_fault, unscored, verdict_of
from spanscore.scorers.completion.endings import ended_well


def worst_scores(
    own: Mapping[str, Score], below: Iterable[tuple[BaseStep, Mapping[str, Score]]]
) -> dict[str, Score]:
    scores = dict(own)
    for child, theirs in below:
        for name, score in theirs.items():
            # Where nothing could be scored, the last step's reason is the one about the answer.
            is_open = name not in scores or (scores[name].score is None and name not in own)
            if is_open or badness(score) > badness(scores[name]):
                scores[name] = _inherited(child, score)
    return scores


class Rollup:
    """Makes one run's results. Give it the steps in the order in which they finished.

    `preconditions` names the scores whose pass alone does not pass a run.
    """

    def __init__(self, preconditions: Collection[str]) -> None:
        self._preconditions = preconditions
        self._children: dict[int, dict[int, Result]] = {}

    def result(
        self,
        run: RunStart,
        step: BaseStep,
        own: Mapping[str, Score],
        facts: Facts,
        shed: str | None = None,
        seconds: float = 0.0,
    ) -> Result:
        """A second result for a step replaces the first."""
        children = tuple(result for _, result in sorted(self._children.get(step.started, {}).items()))
        scores = worst_scores(own, ((child.step, child.scores) for child in children))
        if shed:
            # What passed below says nothing of what was never scored.
            missing = {
                name: unscored(name, SHED_REASONS[shed]) for name in scores if scores[name].label != "fail"
            }
            scores |= missing
        is_cut_short = (
            bool(shed) or any(map(is_fault, own.values())) or any(each.is_cut_short for each in children)
        )
        verdict = None
        if step.parent is None and run.is_sampled:
            telling = [each for name, each in scores.items() if not (each and name in self._preconditions)]
            verdict = verdict_of(telling, cut_short=is_cut_short or not ended_well(facts))
            verdict = "fail" if step.guard_action == "blocked" else verdict
        result = Result(
            run=run,
            step=step,
            scores=scores,
            facts={**facts, **_first_failure(children)},
            children=children,
            verdict=verdict,
            is_cut_short=is_cut_short,
            shed=shed,
            seconds=seconds,
        )
        if step.parent is not None:
            self._children.setdefault(step.parent.started, {})[step.started] = result
        return result


def _first_failure(children: Sequence[Result]) -> Facts:
    failures = (child for child in children if any(score.label == "fail" for score in child.scores.values()))
    first = min(failures, key=lambda child: child.step.finished, default=None)
    if first is None:
        return {}
    inner = first.facts.get("first_failure")
    return {"first_failure": f"{first.step.safe_name} > {inner}" if inner else _title(first.step)}


def _title(step: BaseStep) -> str:
    return "model" if step.kind == "llm" else step.safe_name


def _inherited(child: BaseStep, score: Score) -> Score:
    if score.label != "fail":
        return score if score.inherited else score._with(inherited=True)
    prefix = _title(child) + (" > " if score.inherited else ": ")
    return score._with(reason=prefix + score.reason, safe_reason=prefix + score.safe_reason, inherited=True)
