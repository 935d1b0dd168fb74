"""Building a run's steps. A draft belongs to its source alone, which hands on only the frozen step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from spanscore.jsonlike import Json
from spanscore.record.steps import CONTAINERS, TYPES, BaseStep, Kind, RunId, RunStart
from spanscore.score import Facts, Label, Score

_KNOWN_AT_START = (
    "time_ns",
    "span",
    "shape",
    "max_iterations",
    "call_id",
    "args",
    "issued_by",
    "confirmation",
    "state_before",
)


def _each_as_json(values: Mapping[str, Any]) -> dict[str, Json]:
    return {key: Json.of(value) for key, value in values.items()}


_FREEZERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("result", "tools", "output_schema", "sources", "responses"), Json.of),
    **dict.fromkeys(("state", "state_delta", "state_before"), _each_as_json),
    **dict.fromkeys(("context", "injected", "queries", "routes"), tuple),
    "issued_by": lambda draft: draft.frozen,
}


def _frozen_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _FREEZERS[name](value) if name in _FREEZERS else value
        for name, value in fields.items()
        if value is not None
    }


class Draft:
    """A step that may still change. Its items are the fields of its kind's frozen type."""

    def __init__(
        self, kind: Kind, name: str, agent: str | None = None, branch: str | None = None, **fields: Any
    ) -> None:
        self.kind = kind
        self.name = name
        self.agent = agent
        self.branch = branch
        self.fields = fields
        self.run = RunId()
        self.parent: Draft | None = None
        self.started = self.finished = 0
        self.new_state: dict[str, Any] = {}  # What no step in it has seen yet.
        self._as_parent: BaseStep | None = None
        self._frozen: BaseStep | None = None

    def __getitem__(self, name: str) -> Any:
        return self.fields.get(name)

    def __setitem__(self, name: str, value: Any) -> None:
        self.fields[name] = value

    def add_state(self, delta: Mapping[str, Any]) -> None:
        if delta:
            self.fields.setdefault("state_delta", {}).update(delta)
            self.new_state.update(delta)

    @property
    def is_leaf(self) -> bool:
        return self.kind not in CONTAINERS

    @property
    def frozen(self) -> BaseStep:
        """The finished step. Later changes to the draft do not reach it."""
        if self._frozen is None:
            self._frozen = self._freeze(self.fields, self.finished)
        return self._frozen

    @property
    def at_start(self) -> BaseStep:
        """The step with only what was known when it started."""
        if self._as_parent is None:
            known = {name: self.fields[name] for name in _KNOWN_AT_START if name in self.fields}
            self._as_parent = self._freeze(known, 0)
        return self._as_parent

    def _freeze(self, fields: dict[str, Any], finished: int) -> BaseStep:
        return TYPES[self.kind](
            kind=self.kind,
            name=self.name,
            run=self.run,
            agent=self.agent,
            branch=self.branch,
            parent=self.parent.at_start if self.parent else None,
            started=self.started,
            finished=finished,
            **_frozen_fields(fields),
        )


@dataclass(frozen=True)
class RecordedRun:
    """A whole run from a file or a session's history. `steps` are in the order in which they finished.

    `scores` and `facts` are those that its spans already had, by each step's `started`.
    """

    start: RunStart
    steps: tuple[BaseStep, ...]
    scores: Mapping[int, Mapping[str, Score]] = field(default_factory=dict)
    facts: Mapping[int, Facts] = field(default_factory=dict)
    verdict: Label | None = None
    was_scored_live: bool = False  # It has its scores and no content, so it cannot be scored again.


class RunBuilder:
    """Orders the drafts of one run. `fields` are those of its `RunStart`."""

    def __init__(self, run: RunId | None = None, **fields: Any) -> None:
        self.run = run or RunId()
        self.fields = fields
        self.drafts: list[Draft] = []
        self._clock = 0

    @property
    def root(self) -> Draft:
        return self.drafts[0]

    def start(self, step: Draft, parent: Draft | None = None) -> Draft:
        self._clock += 1
        step.run, step.parent, step.started = self.run, parent, self._clock
        if parent and parent.new_state:
            step["state_before"], parent.new_state = parent.new_state, {}
        self.drafts.append(step)
        return step

    def finish(self, step: Draft) -> Draft:
        self._clock += 1
        step.finished = self._clock
        return step

    def add(self, step: Draft, parent: Draft | None) -> Draft:
        """Start a step and finish it at once."""
        return self.finish(self.start(step, parent))

    def run_start(self) -> RunStart:
        return RunStart(run=self.run, **_frozen_fields(self.fields))

    def build(self, **recorded: Any) -> RecordedRun:
        """Call this once every draft has finished. `recorded` are further fields of the result."""
        steps = sorted(self.drafts, key=lambda step: step.finished)
        return RecordedRun(self.run_start(), tuple(step.frozen for step in steps), **recorded)
