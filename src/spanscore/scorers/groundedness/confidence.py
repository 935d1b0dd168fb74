"""The fitted models that weigh a proposed finding, and the settings that overrule them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from math import exp
from typing import Any, Literal, NamedTuple

from spanscore.config import Settings
from spanscore.lazy import lazy
from spanscore.score import Finding
from spanscore.scorers.text import fold

CONFIDENT = 0.5
BY_RULE = 0.9  # For a contradiction that code decides.

Features = Mapping[str, float]
ModelName = Literal["text", "argument", "attribution", "action"]
# A leaf's value, or a feature, a threshold, the tree for values up to it and the tree for those above.
Tree = float | list[Any]


@dataclass(frozen=True)
class Proposal:
    """A finding that a model has yet to weigh. `is_plain` marks a clear value that is simply not found."""

    finding: Finding
    model: ModelName
    features: Features
    is_plain: bool = True

    @lazy
    def chance(self) -> float:
        return confidence(self.model, self.features)


class Weighed(NamedTuple):
    confident: list[Finding]
    doubtful: list[Finding]


def weigh(proposals: Iterable[Proposal], settings: Settings, agent: str | None) -> Weighed:
    own = settings.for_agent(agent)
    is_strict = (own.grounding or settings.grounding) == "strict"
    weighed = Weighed([], [])
    for proposal in proposals:
        if not is_listed(proposal.finding.value, (*settings.known, *own.known)):
            chance = proposal.chance
            fails = chance >= CONFIDENT or (is_strict and proposal.is_plain)
            finding = replace(proposal.finding, confidence=round(chance, 3))
            (weighed.confident if fails else weighed.doubtful).append(finding)
    return weighed


def is_listed(value: str, patterns: Iterable[str]) -> bool:
    return any(fold(value) == fold(each) or fnmatchcase(fold(value), fold(each)) for each in patterns)


def confidence(model: ModelName, features: Features) -> float:
    """The chance that a proposal with these features is a real fault. A missing feature is 0."""
    total, known = 0.0, defaultdict(float, features)
    node: Any
    for node in fitted_trees()[model]:
        while type(node) is list:
            node = node[2] if known[node[0]] <= node[1] else node[3]
        total += node
    return 1 / (1 + exp(-total))


@cache
def fitted_trees() -> dict[str, list[Tree]]:
    document = json.loads(files(__package__).joinpath("confidence.json").read_text(encoding="utf-8"))
    trees: dict[str, list[Tree]] = document["models"]
    return trees
