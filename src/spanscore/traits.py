"""What a step ran with, such as its model. Traits split scores into groups, and explain a change in them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from spanscore.causes import step_title
from spanscore.record.steps import ToolCall
from spanscore.run import Run, Step
from spanscore.score import Score

# In the order in which they are named when the data cannot tell them apart.
FIELDS = ("model", "prompt", "tools", "release", "agent", "tool")
# Only a failure has these.
FINDING, STEP = "finding", "step"
NONE = "(none)"
_FACTS = {"model": "model", "prompt": "prompt.hash", "tools": "tools.hash"}


class Trait(NamedTuple):
    field: str
    value: str


# A run, and those of its steps that belong to one group.
Part = tuple[Run, Sequence[Step]]


def value_at(step: Step, run: Run, field: str) -> str | None:
    """`field` is one of `FIELDS`, or the name of a span or resource attribute."""
    value: object
    if field == "agent":
        value = step.agent or step.name
    elif field == "tool":
        value = step.record.safe_name if step.kind == "tool" else None
    elif field == "release":
        value = run.root.facts.get("release")
    elif field in _FACTS:
        call = _model_call_behind(step)
        value = call.facts.get(_FACTS[field]) if call else None
    else:
        spans = (each.span.span_id for each in (step.record, *step.record.ancestors()) if each.span)
        holders = (run.attributes.get(key, {}) for key in (*spans, None))
        value = next((holder[field] for holder in holders if field in holder), None)
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _model_call_behind(step: Step) -> Step | None:
    """The one that asked for a tool, or the last one within an agent."""
    if isinstance(step.record, ToolCall) and step.record.issued_by and step.parent:
        issuer = step.record.issued_by.started
        return next((each for each in step.parent.children if each.record.started == issuer), None)
    return next((each for each in reversed(list(step.walk())) if each.kind == "llm"), None)


def whole(runs: Iterable[Run]) -> list[Part]:
    return [(run, run.steps) for run in runs]


def split(runs: Iterable[Run], field: str) -> dict[str, list[Part]]:
    """A run is in each group that has one of its steps."""
    groups: dict[str, list[Part]] = defaultdict(list)
    for run in runs:
        own: dict[str, list[Step]] = defaultdict(list)
        for step in run.steps:
            for value in _groups_of(step, run, field):
                own[value].append(step)
        for value, steps in own.items():
            groups[value].append((run, steps))
    return groups


def _groups_of(step: Step, run: Run, field: str) -> Iterable[str]:
    if field == FINDING:
        return dict.fromkeys(score.cause or score.safe_reason for score in _failures(step))
    if (value := value_at(step, run, field)) is None:
        return () if field == "tool" else (NONE,)
    return (value,)


def traits_of(run: Run, steps: Iterable[Step], name: str | None) -> Iterator[Trait]:
    """Those of the steps, and of their failures in the score `name`, or in any."""
    for step in steps:
        if step.is_leaf:
            yield from (Trait(field, value) for field in FIELDS if (value := value_at(step, run, field)))
        for score in (each for each in _failures(step) if name in (None, each.name)):
            yield Trait(FINDING, score.cause or score.safe_reason)
            yield Trait(STEP, step_title(step, safe=True))


def _failures(step: Step) -> list[Score]:
    return [score for score in step.scores.values() if score.label == "fail" and not score.inherited]
