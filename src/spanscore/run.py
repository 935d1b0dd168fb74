"""`Run` and `Step`: the record as a tree, for custom scorers, tests and reports.

They are views. Changing one changes neither the record nor any score.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from spanscore.jsonlike import NULL
from spanscore.lazy import lazy
from spanscore.record.result import Result
from spanscore.record.steps import CONTAINERS, TYPES, BaseStep, Kind, RunStart
from spanscore.score import Facts, Label, Score

ScoresOf = Callable[[BaseStep], Mapping[str, Score]]


class Step:
    """One workflow, agent, node, model call or tool call. Values are plain JSON data.

    To try a custom scorer, make one with the fields that it reads: `Step("tool", "refund", args={...})`.
    """

    def __init__(
        self,
        kind: Kind,
        name: str,
        agent: str | None = None,
        parent: Step | None = None,
        children: Iterable[Step] = (),
        **fields: Any,
    ) -> None:
        self.kind, self.name, self.agent, self.parent = kind, name, agent, parent
        self.children = list(children)
        self.record: BaseStep = fields.pop("record", None) or TYPES[kind](kind=kind, name=name, agent=agent)
        self.error, self.route = self.record.error, self.record.route
        self.text: str = getattr(self.record, "text", "")
        self.instruction: str | None = getattr(self.record, "instruction", None)
        self.facts: Facts = {}
        self._scores_of: ScoresOf = lambda _: {}
        vars(self).update(fields)

    @lazy
    def args(self) -> dict[str, Any]:
        return copy.deepcopy(getattr(self.record, "args", {}))

    @lazy
    def result(self) -> Any:
        return getattr(self.record, "result", NULL).copy()

    @lazy
    def scores(self) -> dict[str, Score]:
        return dict(self._scores_of(self.record))

    @property
    def is_leaf(self) -> bool:
        return self.kind not in CONTAINERS

    def walk(self) -> Iterator[Step]:
        """This step and all below it."""
        pending = [self]
        while pending:
            step = pending.pop()
            yield step
            pending.extend(reversed(step.children))

    def __getstate__(self) -> dict[str, Any]:
        return {"scores": self.scores} | {key: value for key, value in vars(self).items() if key[0] != "_"}

    def __repr__(self) -> str:
        return f"Step({self.kind!r}, {self.name!r}, agent={self.agent!r})"


@dataclass(eq=False)
class Run:
    """One user turn: a tree of steps. `steps` lists them in start order, the outermost first."""

    session_id: str | None = None
    trace_id: str | None = None
    user_message: str = ""
    state: dict[str, Any] = field(default_factory=dict)
    responses: list[Any] = field(default_factory=list)  # Results of earlier calls that came with the message.
    steps: list[Step] = field(default_factory=list, repr=False)
    unscorable: str | None = None  # Why no step can be scored.
    cut_short: bool = False
    was_scored_live: bool = False  # It was read with its scores and without its content.
    verdict: Label | None = None
    recorded_verdict: Label | None = None  # The verdict on the span that it was read from.
    # Those of the spans that it was read from, by span id. Under None are the whole trace's, or the chat's.
    attributes: Mapping[str | None, Mapping[str, Any]] = field(default_factory=dict, repr=False)

    @property
    def root(self) -> Step:
        return self.steps[0]

    def in_finish_order(self) -> list[Step]:
        return sorted(self.steps, key=lambda step: step.record.finished)


def run_so_far(start: RunStart, finished: Iterable[BaseStep], scores_of: ScoresOf) -> Run:
    """A view of the finished steps and of the open ones around them. `scores_of` is asked on demand."""
    records: dict[int, BaseStep] = {}
    for step in finished:
        records[step.started] = step
        if step.parent and step.parent.started not in records:
            records = {each.started: each for each in step.ancestors()} | records
    views: dict[int, Step] = {}
    for started, record in sorted(records.items()):
        parent = views[record.parent.started] if record.parent else None
        views[started] = Step(
            record.kind, record.name, record.agent, parent, record=record, _scores_of=scores_of
        )
        if parent:
            parent.children.append(views[started])
    state = {key: value.copy() for key, value in start.state.items()}
    return Run(
        start.session_id,
        start.trace_id,
        start.user_message,
        state,
        start.responses.copy(),
        list(views.values()),
        start.unscorable,
    )


def scored_run(root: Result) -> Run:
    """A view of a whole run, from the result of its outermost step."""
    results = {result.step.started: result for result in root.walk()}
    run = run_so_far(
        root.run, (each.step for each in results.values()), lambda step: results[step.started].scores
    )
    for step in run.steps:
        step.facts = results[step.record.started].facts
    run.verdict, run.cut_short = root.verdict, root.is_cut_short
    return run
