"""A run while it happens: its open steps and their spans. Only the agent's side ever sees these objects."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from opentelemetry.trace import Span

from spanscore import faults
from spanscore.engine.engine import Engine
from spanscore.jsonlike import clean_text
from spanscore.record.builder import Draft, RunBuilder
from spanscore.record.steps import BaseStep, Kind, SpanRef, Stop
from spanscore.sources.adk.authorship import Contents, Written


class SpanHolder(Protocol):
    """Keeps the spans of steps back until they have their results."""

    def expect(self, span: SpanRef, kind: Kind, *, is_root: bool, is_sampled: bool) -> None: ...

    def cancel(self, span: SpanRef) -> None: ...

    def mark_due(self, span: SpanRef) -> None: ...

    def expect_turn(self, span: SpanRef) -> None: ...

    def end_turns(self, span: SpanRef) -> None: ...


class Turns(Protocol):
    """Splits a voice connection into runs."""

    def begin(self) -> None: ...

    def submit(self, frame: Frame) -> None: ...


@dataclass(eq=False)
class LiveRun:
    engine: Engine
    spans: SpanHolder
    is_sampled: bool
    turns: Turns | None = None  # Under `run_live`.
    is_streaming: bool = False
    builder: RunBuilder = field(default_factory=RunBuilder)
    # Events on their way up from the frame that made them to the runner.
    in_flight: dict[int, Frame] = field(default_factory=dict)
    finished: list[BaseStep] = field(default_factory=list)
    halt: str | None = None  # Why the guard is ending the run.
    guard_state: Any = None

    @property
    def has_begun(self) -> bool:
        return bool(self.builder.drafts)

    def abort(self) -> None:
        """After a fault the record may lack a step."""
        self.engine.abort(self.builder.run)


@dataclass(eq=False, slots=True)
class Frame:
    """One step while it is open. `subject` is the ADK object that it runs."""

    live: LiveRun
    step: Draft
    parent: Frame | None
    subject: Any = None
    open: list[Frame] = field(default_factory=list)
    passes: list[Draft] = field(default_factory=list)  # The agents and nodes that it has run.
    last_model_call: Frame | None = None
    user_text: str = ""
    partial_text: list[str] = field(default_factory=list)
    prompt: dict[str, Any] | None = None
    injected: list[str] = field(default_factory=list)  # What ADK has added to the next instruction.
    is_voice: bool = False  # The agent has a live connection.
    request: Any = None  # That of the connection.
    task: str = ""  # What another model asked of this agent.
    contents: Contents | None = None  # Of the last request, if a callback could change them.
    written: Written = field(default_factory=Written)
    on_finish: Callable[[], None] | None = None

    @property
    def is_open(self) -> bool:
        return not self.step.finished

    def container(self) -> Frame:
        """The agent, node or workflow that this frame is, or is directly in."""
        return self.parent if self.step.is_leaf and self.parent else self

    def start(self, step: Draft, subject: Any = None) -> Frame:
        if step.is_leaf and self.live.turns:
            self.live.turns.begin()
        step["time_ns"] = time.time_ns()
        step.branch = step.branch or self.step.branch
        self.live.builder.start(step, self.step)
        child = Frame(self.live, step, self, subject, user_text=self.user_text)
        self.open.append(child)
        if not step.is_leaf:
            self.passes.append(step)
        return child

    def has_span(self, span: Span) -> bool:
        own: SpanRef | None = self.step["span"]
        return (int(own.span_id, 16) if own else 0) == span.get_span_context().span_id

    def attach(self, span: Span) -> None:
        """Tie the step to its span, unless that is its own already or an enclosing step's."""
        context, live = span.get_span_context(), self.live
        frame: Frame | None = self
        span_id = f"{context.span_id:016x}"
        while frame is not None and not ((own := frame.step.fields.get("span")) and own.span_id == span_id):
            frame = frame.parent
        if frame is not None or not context.is_valid:
            return
        if self.step["span"]:
            live.spans.cancel(self.step["span"])
        ids = f"{context.trace_id:032x}", span_id
        self.step["span"] = SpanRef(*ids, getattr(span, "name", None), int(context.trace_flags))
        if context.trace_flags.sampled:
            live.spans.expect(
                self.step["span"], self.step.kind, is_root=not self.parent, is_sampled=live.is_sampled
            )

    def finish(self, stopped: Stop | None = None, error: str | None = None) -> None:
        """Freeze the step and hand it to the engine, after any that are still open in it."""
        if not self.is_open:
            return
        for child in list(self.open):
            child.finish(stopped, error if child.step.is_leaf else None)
        live, step, on_finish = self.live, self.step, self.on_finish
        self.on_finish = self.subject = self.last_model_call = self.request = None
        if self.partial_text and not step["text"]:
            step["text"] = clean_text("".join(self.partial_text))
        if on_finish:
            with faults.contained("taps", live.abort):
                on_finish()
        step["stopped"], step["error"] = step["stopped"] or stopped, step["error"] or error
        live.builder.finish(step)
        if self.parent is not None:
            self.parent.open.remove(self)
        if step["span"]:
            live.spans.mark_due(step["span"])
        live.finished.append(step.frozen)
        if live.turns:
            live.turns.submit(self)
        else:
            live.engine.submit(step.frozen)


# The innermost open frame. False inside a run that is not sampled.
current: ContextVar[Frame | bool | None] = ContextVar("spanscore_frame", default=None)


def current_frame() -> Frame | None:
    frame = current.get()
    while isinstance(frame, Frame) and not frame.is_open:
        frame = frame.parent
    return frame if isinstance(frame, Frame) and frame.live.has_begun else None
