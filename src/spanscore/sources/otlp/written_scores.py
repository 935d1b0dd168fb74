"""The scores that a live run left in its spans' attributes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from spanscore.record.builder import RunBuilder
from spanscore.score import LABELS, LOOP_COUNT, Label, Score
from spanscore.scorers import registry
from spanscore.sources.otlp.span import Span
from spanscore.sources.otlp.span_tree import kind_of

_PREFIX = "spanscore."


def written_verdict(attributes: Mapping[str, Any]) -> Label | None:
    return next((label for label in LABELS if label == attributes.get(f"{_PREFIX}verdict")), None)


def is_scored(span: Span) -> bool:
    """Whether its agent scored the span. A lone result of `evaluate()` in a tool does not count."""
    names = score_names(span.attributes)
    return bool(written_verdict(span.attributes) or LOOP_COUNT in names or (names and kind_of(span) == "llm"))


def score_names(attributes: Mapping[str, Any], *, only_by: str = "") -> list[str]:
    """`only_by` is the start of a scorer's id."""
    labels = [key for key in attributes if key.startswith(_PREFIX) and key.endswith(".label")]
    names = (key.removeprefix(_PREFIX).removesuffix(".label") for key in labels)
    return [name for name in names if str(attributes.get(f"{_PREFIX}{name}.scorer", "")).startswith(only_by)]


def read_scores(
    run: RunBuilder, attributes: Mapping[int, Mapping[str, Any]], names: Sequence[str] | None = None
) -> dict[int, dict[str, Score]]:
    """The scores of each step, or only the named ones. Steps are known by their `started`."""
    scores: dict[int, dict[str, Score]] = {}
    below: dict[int, set[tuple[str, float, str]]] = {}
    for step in reversed(run.drafts):
        own, scores[step.started] = attributes.get(step.started, {}), {}
        for name in (each for each in score_names(own) if names is None or each in names):
            score = _score(name, own)
            # A score that came up from a child is a copy of the child's, down to the time that it took.
            signature = name, score.latency_ms, score.label
            scores[step.started][name] = replace(score, inherited=signature in below.get(step.started, ()))
            below.setdefault(step.parent.started if step.parent else 0, set()).add(signature)
    return scores


def _score(name: str, attributes: Mapping[str, Any]) -> Score:
    prefix = f"{_PREFIX}{name}."
    parts = {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}
    return Score(
        name,
        parts.pop("score", None),
        parts.pop("label"),
        str(parts.pop("reason", "")),
        float(parts.pop("latency_ms", 0)),
        scorer=str(parts.pop("scorer", "")),
        cause=str(parts.pop("cause", "")),
        details=parts.items(),
        scale=registry.scale_of(name),
    )
