"""Wraps ADK to build the record of each run. No signature, result or exception changes."""

from __future__ import annotations

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from google.adk.agents import BaseAgent, InvocationContext
from google.adk.events import Event
from opentelemetry import trace

from spanscore import faults
from spanscore.engine.engine import Engine
from spanscore.engine.sampling import is_sampled
from spanscore.jsonlike import Json
from spanscore.patches import Patches
from spanscore.record.builder import Draft
from spanscore.record.steps import Kind, Stop
from spanscore.sources.adk import callbacks, graphs
from spanscore.sources.adk.guard import GuardHook, Halt, closing_event
from spanscore.sources.adk.inspecting import is_remote
from spanscore.sources.adk.live_run import Frame, LiveRun, SpanHolder, current, current_frame
from spanscore.sources.adk.prompts import user_text
from spanscore.sources.adk.run_start import begin_run, new_run, results_in
from spanscore.sources.adk.state import captured_state
from spanscore.sources.adk.voice import Voice, await_speech, on_live_request
from spanscore.sources.files.adk_events import route_text

Events = AsyncGenerator[Event, None]
Args = tuple[Any, ...]
Kwargs = dict[str, Any]


class Taps:
    """`on_run` is called with the root agent before each outermost run."""

    def __init__(
        self,
        engine: Engine,
        spans: SpanHolder,
        guard: GuardHook | None,
        sample_rate: float,
        on_run: Callable[[Any], None],
    ) -> None:
        self._engine = engine
        self._spans = spans
        self._guard = guard
        self._on_run = on_run
        self._sample_rate = sample_rate

    def install(self, patches: Patches) -> None:
        for method in ("run_async", "run_live"):
            patches.wrap("google.adk.runners", f"Runner.{method}", self._runner)
            patches.wrap("google.adk.agents", f"BaseAgent.{method}", self._agent)
        if find_spec("google.adk.workflow"):
            patches.wrap("google.adk.workflow", "BaseNode.run", self._node)
            patches.wrap("google.adk.workflow._graph", "Graph.get_next_pending_nodes", _next_nodes)
        patches.wrap(
            callbacks.PLUGINS, "PluginManager.run_before_run_callback", callbacks.noting(self._before_run)
        )
        patches.wrap("google.adk.agents.live_request_queue", "LiveRequestQueue.get", on_live_request)
        callbacks.install(patches, self._guard)

    def _runner(self, wrapped: Callable[..., Events], runner: Any, args: Args, kwargs: Kwargs) -> Events:
        return self._run(
            _iterator(wrapped(*args, **kwargs)), runner, kwargs, is_live=wrapped.__name__ == "run_live"
        )

    async def _run(self, events: Events, runner: Any, kwargs: Kwargs, *, is_live: bool) -> Events:
        frame: Frame | bool | None = None
        with faults.contained("taps"):
            frame = self._open_run(runner, kwargs, is_live=is_live)
        stopped: Stop | None = "cancelled"
        try:
            while (event := await _next(events, frame)) is not None:
                yield event
            stopped = None
            if isinstance(frame, Frame) and frame.live.halt and frame.parent is None:
                stopped = "guard"
                closing = await closing_event(frame.subject.context, frame.step.name, frame.live.halt)
                self._close(frame, stopped)
                yield closing
        except Exception:
            stopped = "error"
            raise
        finally:
            try:
                await _close_in(events, frame)
            finally:
                if isinstance(frame, Frame):
                    self._close(frame, stopped)

    def _open_run(self, runner: Any, kwargs: Kwargs, *, is_live: bool) -> Frame | bool:
        """A runner inside an open step, as AgentTool makes, joins that step's run."""
        step = Draft("workflow", runner.agent.name, time_ns=time.time_ns())
        if outer := current_frame():
            return outer.start(step, _Invocation(runner.agent))
        self._on_run(runner.agent)
        session_id = kwargs.get("session_id") or getattr(kwargs.get("session"), "id", "")
        is_scored = is_sampled(str(session_id), self._sample_rate)
        if current.get() is False or not (is_scored or self._guard):
            return False
        live = LiveRun(self._engine, self._spans, is_scored, is_streaming=is_live)
        step["saw_end"] = not is_live
        return Frame(live, step, None, _Invocation(runner.agent, is_live=is_live))

    def _close(self, frame: Frame, stopped: Stop | None) -> None:
        with faults.contained("taps"):
            if frame.live.has_begun:
                frame.finish(stopped)

    def _before_run(self, frame: Frame, *, invocation_context: InvocationContext) -> None:
        context = invocation_context
        if not isinstance(frame.subject, _Invocation) or frame.subject.context is not None:
            return
        frame.subject.context, events = context, context.session.events
        has_message = (
            bool(events) and events[-1].author == "user" and events[-1].invocation_id == context.invocation_id
        )
        message = events[-1].content if has_message else None
        frame.user_text = user_text(message)
        if context.live_request_queue is None:
            frame.attach(trace.get_current_span())
        if frame.parent is None and frame.subject.is_live:
            frame.live.turns = Voice(frame, context)
        elif frame.parent is None:
            builder = new_run(frame, context)
            builder.fields["responses"] = results_in(message)
            begin_run(frame, builder, context, frame.subject.root, int(has_message))
            frame.live.builder = builder
            builder.start(frame.step)

    def _agent(self, wrapped: Callable[..., Events], agent: BaseAgent, args: Args, kwargs: Kwargs) -> Events:
        events = wrapped(*args, **kwargs)
        parent = current_frame()
        if parent is None:
            return events
        context = args[0] if args else kwargs.get("parent_context")
        return self._step(
            _iterator(events), parent, "agent", agent, context, is_live=wrapped.__name__ == "run_live"
        )

    def _node(self, wrapped: Callable[..., Events], node: Any, args: Args, kwargs: Kwargs) -> Events:
        events = wrapped(*args, **kwargs)
        parent = current_frame()
        if parent is None or isinstance(node, BaseAgent):
            return events
        return self._step(
            _iterator(events),
            parent,
            "workflow" if hasattr(node, "graph") else "node",
            node,
            kwargs.get("ctx"),
        )

    async def _step(
        self, events: Events, parent: Frame, kind: Kind, subject: Any, context: Any, *, is_live: bool = False
    ) -> Events:
        live, frame = parent.live, None
        with faults.contained("taps", live.abort):
            frame = self._open_step(parent, kind, subject, context, is_live=is_live)
        stopped: Stop | None = "cancelled"
        error = None
        try:
            while (
                not (live.halt and frame is None)
                and (event := await _next(events, frame or parent)) is not None
            ):
                is_own = frame is not None and live.in_flight.setdefault(id(event), frame) is frame
                if is_own and frame and self._guard and frame.open:
                    await self._guard.note_inventions(frame, event)
                try:
                    yield event
                finally:
                    # An event is taken once the plugins have had it. This is for one that they never got.
                    if is_own:
                        callbacks.take(live, event, event)
                if live.halt and is_own and event.get_function_responses():
                    break
            stopped = None
        except Halt:
            stopped = None
        except Exception as raised:
            stopped, error = "error", callbacks.describe(raised)
            raise
        finally:
            try:
                await _close_in(events, frame or parent)
            finally:
                if frame is not None:
                    with faults.contained("taps", live.abort):
                        _close_step(frame, parent, context, "guard" if live.halt else stopped, error)
        if live.halt and parent.step.kind in ("agent", "node") and parent.step["shape"] != "parallel":
            raise Halt

    def _open_step(
        self, parent: Frame, kind: Kind, subject: Any, context: Any, *, is_live: bool
    ) -> Frame | None:
        if self._guard:
            self._guard.check_pass(parent, subject.name)
        if parent.live.halt:
            return None
        span = trace.get_current_span()
        if (
            kind == "workflow"
            and parent.step.kind == "workflow"
            and parent.step["shape"] is None
            and parent.has_span(span)
        ):
            # A graph at the top has the run's own span.
            parent.step["shape"], parent.subject.graph = graphs.shape_of(subject), subject.graph
            return parent
        agent, shape = subject.name if kind == "agent" else None, graphs.shape_of(subject)
        step = Draft(kind, subject.name, agent, getattr(context, "branch", None), shape=shape)
        step["max_iterations"] = subject.max_iterations if shape == "loop" else None
        step["is_remote"] = is_remote(subject) or None
        frame = parent.start(step, subject)
        if kind != "agent":
            frame.attach(span)
        elif is_live and hasattr(subject, "canonical_model"):
            await_speech(frame)
        return frame


@dataclass
class _Invocation:
    """What a runner's frame runs."""

    root: Any
    context: Any = None
    graph: Any = None
    is_live: bool = False


def _iterator(events: Any) -> Events:
    """Another instrumentor's wrapper may be iterable without being an iterator."""
    iterator: Events = aiter(events)
    return iterator


async def _next(events: Events, frame: Frame | bool | None) -> Event | None:
    """The frame is current only while its generator runs, so that it never leaks to the caller."""
    token = current.set(frame)
    try:
        return await anext(events, None)
    finally:
        with suppress(ValueError):
            current.reset(token)


async def _close_in(events: Events, frame: Frame | bool | None) -> None:
    # When a loop shuts down it closes every generator at once, so this one may be closing already.
    if getattr(events, "ag_frame", True) is not None and not getattr(events, "ag_running", False):
        token = current.set(frame)
        try:
            await events.aclose()
        finally:
            with suppress(ValueError):
                current.reset(token)


def _close_step(frame: Frame, parent: Frame, context: Any, stopped: Stop | None, error: str | None) -> None:
    step = frame.step
    if step.kind != "agent" and context is not None:
        # A node may set these on its context and yield nothing.
        step.add_state(captured_state(context.actions.state_delta))
        if context.route is not None:
            step["route"] = route_text(context.route)
        if step["result"] is None and step.kind == "node":
            step["result"] = Json.capture(context.output)
        stopped = stopped or ("error" if getattr(context, "error", None) else None)
    if step["route"] is not None and step["routes"] is None and parent.step["shape"] in ("graph", "cycle"):
        step["routes"] = graphs.routes_from(parent.subject, step.name)
        step["target"] = graphs.targets_of(parent.subject, step.name, step["route"])
    if frame is parent:
        step["stopped"] = stopped
    else:
        frame.finish(stopped, error)


def _next_nodes(wrapped: Callable[..., list[str]], _: Any, args: Args, kwargs: Kwargs) -> list[str]:
    frame = current_frame()
    return [] if frame and frame.live.halt else wrapped(*args, **kwargs)
