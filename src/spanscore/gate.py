"""The gate: whether a set of scored runs is good enough."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from spanscore.config import not_one_of
from spanscore.formats.cases import Case, ExpectedCall, ExportedCase
from spanscore.job import lack_in_answer
from spanscore.jsonlike import dumps
from spanscore.run import Run
from spanscore.score import Label, Scale, badness
from spanscore.scorers import registry
from spanscore.scorers.adherence.checking import is_undecided_check
from spanscore.scorers.completion.endings import ENDINGS, unknown_end
from spanscore.scorers.routing import route_of
from spanscore.scorers.text import fold
from spanscore.scorers.tool_calls import CONTROL_TOOLS

DEFAULT_MIN_SCORED = 0.5
_RAISED = ENDINGS["exception"][1]


@dataclass(frozen=True)
class Thresholds:
    """`bounds` holds the least score that every run must have; for a count, the greatest."""

    min_pass_rate: float = 1.0
    min_scored: float = DEFAULT_MIN_SCORED
    bounds: Mapping[str, float] = field(default_factory=dict)

    def validate(self, custom_names: Iterable[str] = ()) -> None:
        names = [*(each.name for each in registry.BUILT_IN if each.kinds), *custom_names]
        for name, bound in self.bounds.items():
            if name not in names:
                raise ValueError(not_one_of("score", name, names))
            is_count = registry.scale_of(name) is Scale.COUNT
            if not (bound >= 1 if is_count else 0 <= bound <= 1):
                raise ValueError(
                    f"The bound for {name} is {'1 or more' if is_count else 'from 0 to 1'}, not {bound}."
                )
        if not (0 <= self.min_pass_rate <= 1 and 0 <= self.min_scored <= 1):
            raise ValueError("The pass rate and the scored share are from 0 to 1.")


@dataclass(frozen=True)
class Outcome:
    """One case, or one recorded run."""

    id: str
    label: Label
    reasons: tuple[str, ...]
    worst: Mapping[str, float]


@dataclass(frozen=True)
class Check:
    text: str
    passed: bool


def outcome_of(name: str, runs: Sequence[Run], case: Case | None = None, error: str | None = None) -> Outcome:
    scores = sorted((score for run in runs for score in run.root.scores.values()), key=badness)
    reasons = [f"The agent raised {error}"] if error else []
    failed = [score for score in reversed(scores) if score.label == "fail"]
    reasons += [f"{each.name}: {each.reason}" for each in failed if not (error and each.cause == _RAISED)]
    if not reasons and any(run.verdict == "fail" for run in runs):
        reasons.append("The guard ended the run.")
    reasons += unmet_expectations(case, runs) if case and not error else []
    has_expectations = case is not None and (case.expected_calls is not None or bool(case.expected_route))
    is_scored = any(run.verdict == "pass" for run in runs) or has_expectations
    unknown = next(filter(None, (unknown_end(run.root.facts) for run in runs)), None)
    # A check that cannot be evaluated protects nothing, so it must not pass for one that holds.
    every = (score for run in runs for step in run.steps for score in step.scores.values())
    unknown = unknown or next((score.reason for score in every if is_undecided_check(score)), None)
    is_whole = not unknown and not any(run.cut_short for run in runs)
    label: Label = "fail" if reasons else "pass" if is_scored and is_whole else "unscored"
    if label == "unscored":
        why = (score.reason for score in scores if score.label == "unscored")
        reasons = [unknown or next(why, "Nothing could be scored.")]
    return Outcome(
        name, label, tuple(reasons), {score.name: score.score for score in scores if score.score is not None}
    )


def outcomes_of_session(runs: Sequence[Run]) -> list[Outcome]:
    name = runs[0].session_id or runs[0].trace_id or "session"
    return [
        outcome_of(f"{name} turn {turn}" if len(runs) > 1 else name, [run])
        for turn, run in enumerate(runs, 1)
    ]


def judge(outcomes: Sequence[Outcome], thresholds: Thresholds) -> list[Check]:
    """The gate passes when every check does."""
    scored = [outcome for outcome in outcomes if outcome.label != "unscored"]
    if not scored:
        return [
            Check(
                f"None of {len(outcomes)} could be scored" if outcomes else "There is nothing to check", False
            )
        ]
    passed = sum(outcome.label == "pass" for outcome in scored)
    checks = [
        _share("passed", passed, len(scored), thresholds.min_pass_rate),
        _share("could be scored", len(scored), len(outcomes), thresholds.min_scored),
    ]
    for name, bound in thresholds.bounds.items():
        values = [outcome.worst[name] for outcome in outcomes if name in outcome.worst]
        if not values:
            checks.append(Check(f"{name} has a bound and was never scored", False))
        elif registry.scale_of(name) is Scale.COUNT:
            checks.append(
                Check(
                    f"The highest {name} is {max(values):g}; at most {bound:g} is allowed",
                    max(values) <= bound,
                )
            )
        else:
            checks.append(
                Check(
                    f"The lowest {name} is {min(values):g}; at least {bound:g} is needed",
                    min(values) >= bound,
                )
            )
    return checks


def _share(what: str, count: int, total: int, least: float) -> Check:
    return Check(
        f"{count} of {total} {what} ({count / total:.1%}); at least {least:.1%} is needed",
        count / total >= least,
    )


def unmet_expectations(case: Case, runs: Sequence[Run]) -> list[str]:
    steps = [step for run in runs for step in run.steps]
    calls = [step for step in steps if step.kind == "tool" and step.record.guard_action != "blocked"]
    unmet = []
    if case.expected_calls == () and (
        made := [call.name for call in calls if call.name not in CONTROL_TOOLS]
    ):
        unmet.append(f"Expected no tool call, and {made[0]} was called.")
    remaining = iter(calls)
    for expected in case.expected_calls or ():
        remaining = iter(calls) if isinstance(case, ExportedCase) else remaining
        if not any(_matches(expected, call.name, call.args) for call in remaining):
            seen = [
                f"{call.name}({dumps(call.args)[:120]})" for call in calls if call.name == expected.name
            ] or [call.name for call in calls]
            with_args = f" with {dumps(expected.args)}" if expected.args else ""
            unmet.append(
                f"Expected a call of {expected.name or 'a tool'}{with_args}. Calls: "
                f"{', '.join(seen[:8]) or 'none'}."
            )
            break
    routed = sum(
        any("target" in dict(score.details) and not score.inherited for score in step.scores.values())
        for step in steps
    ) or sum(
        route_of(step.record, [each.record for each in step.children]) is not None
        for step in steps
        if not step.is_leaf
    )
    if routed < len(case.expected_route):
        unmet.append(f"Expected a route to {case.expected_route[routed]}, and there was none.")
    if isinstance(case, ExportedCase) and runs and (lack := lack_in_answer(runs[-1], case.needed_answer)):
        unmet.append(f"The answer {lack}.")
    return unmet


def _matches(expected: ExpectedCall, name: str, args: dict[str, Any]) -> bool:
    return expected.name in (None, name) and all(
        key in args and _same(value, args[key]) for key, value in expected.args.items()
    )


def _same(expected: Any, actual: Any) -> bool:
    """Case does not matter, and `2` is `"2"`."""
    return bool(expected == actual or fold(str(expected)).strip() == fold(str(actual)).strip())
