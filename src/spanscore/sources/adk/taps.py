"""Wraps ADK to build the record of each run. No signature, result or exception changes."""

from __future__ import annotations

import asyncio
import hashlib
import os
import sys
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from google.adk.agents import BaseAgent, InvocationContext
from google.adk.events import Event
from opentelemetry import trace

from spanscore import credentials, faults
from spanscore.engine.engine import Engine
from spanscore.jsonlike import Json, clean_text, freeze
from spanscore.patches import Patches
from spanscore.record.builder import Draft, RunBuilder
from spanscore.record.steps import Kind, RunId, Stop
from spanscore.sources.adk import events as reading
from spanscore.sources.adk import graphs
from spanscore.sources.adk.guard import GuardHook, Halt, closing_event
from spanscore.sources.adk.injected import is_adks_own, written_into_template
from spanscore.sources.adk.live_run import Frame, LiveRun, SpanHolder, current, current_frame
from spanscore.sources.adk.prompts import user_text
from spanscore.sources.adk.session_history import SessionHistory
from spanscore.sources.files.adk_events import route_text

Events = AsyncGenerator[Event, None]
Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_NOT_COVERED_LIVE = (
    "Under run_live, loops, tool errors and the guard's limits are covered. The user's words and the "
    "instruction are not read: groundedness never fails, grounded_tools refuses nothing, adherence is "
    "unscored, and no span has a verdict."
)


def is_sampled(session_id: str, rate: float) -> bool:
    """The same answer in every process, so that a session is scored whole or not at all."""
    return (
        rate >= 1
        or int.from_bytes(hashlib.blake2b(session_id.encode(errors="replace"), digest_size=8).digest())
        < rate * 2**64
    )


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
        self._has_said_live = False

    def install(self, patches: Patches) -> None:
        for method in ("run_async", "run_live"):
            patches.wrap("google.adk.runners", f"Runner.{method}", self._runner)
            patches.wrap("google.adk.agents", f"BaseAgent.{method}", self._agent)
        if find_spec("google.adk.workflow"):
            patches.wrap("google.adk.workflow", "BaseNode.run", self._node)
            patches.wrap("google.adk.workflow._graph", "Graph.get_next_pending_nodes", _next_nodes)
        callbacks = {
            "before_run": _noting(self._before_run),
            "before_agent": _noting(lambda frame, **_: frame.attach(trace.get_current_span())),
            "before_model": _noting(_before_model),
            "on_model_error": _noting(_on_model_error),
            "on_tool_error": _noting(_on_tool_error),
            "before_tool": self._before_tool,
            "on_event": _on_event,
        }
        for name, wrapper in callbacks.items():
            patches.wrap("google.adk.plugins.plugin_manager", f"PluginManager.run_{name}_callback", wrapper)
        patches.wrap("google.adk.models.llm_request", "LlmRequest.append_instructions", _on_instructions)
        for processor in ("SynchronousMultiSpanProcessor", "ConcurrentMultiSpanProcessor"):
            patches.wrap("opentelemetry.sdk.trace", f"{processor}.on_start", _on_span_start)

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
        if is_live and not self._has_said_live:
            self._has_said_live = True
            faults.logger.warning(_NOT_COVERED_LIVE)
        live = LiveRun(self._engine, self._spans, is_scored, is_live, is_streaming=is_live)
        step["saw_end"] = not is_live
        return Frame(live, step, None, _Invocation(runner.agent))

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
        if frame.parent is None:
            _begin_run(frame, context, message, len(events) - has_message)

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
                try:
                    yield event
                finally:
                    # An event is taken once the plugins have had it. This is for one that they never got.
                    if is_own:
                        _take(live, event, event)
                if live.halt and is_own and event.get_function_responses():
                    break
            stopped = None
        except Halt:
            stopped = None
        except Exception as raised:
            stopped, error = "error", _describe(raised)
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
        frame = parent.start(step, subject)
        if kind != "agent":
            frame.attach(span)
        elif is_live and hasattr(subject, "canonical_model"):
            # Under `run_live` no callback announces the first model call, so a finished one stands before it.
            frame.last_model_call = Frame(frame.live, Draft("llm", "model"), frame)
            frame.last_model_call.step.finished = 1
        return frame

    def _before_tool(
        self, wrapped: Callable[..., Awaitable[Any]], _: Any, args: Args, kwargs: Kwargs
    ) -> Awaitable[Any]:
        call = None
        if frame := current_frame():
            with faults.contained("taps", frame.live.abort):
                call = _open_call(
                    frame.container(), kwargs["tool"].name, kwargs["tool_args"], kwargs["tool_context"]
                )
        plugins = wrapped(*args, **kwargs)
        return _guarded(plugins, self._guard, call) if call and self._guard else plugins


@dataclass
class _Invocation:
    """What a runner's frame runs."""

    root: Any
    context: Any = None
    graph: Any = None


def _begin_run(frame: Frame, context: InvocationContext, message: Any, earlier_events: int) -> None:
    live, session, span = frame.live, context.session, frame.step["span"]
    responses = [
        part.function_response for part in getattr(message, "parts", None) or () if part.function_response
    ]
    builder = RunBuilder(
        RunId((session.app_name, session.user_id, session.id), os.urandom(8).hex()),
        session_id=session.id,
        trace_id=span.trace_id if span else None,
        user_message=frame.user_text,
        state=reading.captured_state(session.state),
        responses=Json.capture([each.response for each in responses if each.name != credentials.REQUEST]),
        is_private=_forbids_content(context.run_config),
        is_sampled=live.is_sampled,
        has_gaps=live.is_live,
    )
    start = builder.run_start()
    history = SessionHistory(context, earlier_events, start.state, frame.subject.root)
    live.is_streaming |= bool(context.run_config and context.run_config.streaming_mode.name == "SSE")
    live.engine.begin(start, history)
    live.builder = builder
    builder.start(frame.step)


def _forbids_content(run_config: Any) -> bool:
    """Whether this request asks for no content on its spans, and ADK lets a request decide that."""
    telemetry = getattr(run_config, "telemetry", None)
    if telemetry is None or telemetry.capture_message_content is None:
        return False
    is_overruled = os.environ.get("ADK_TELEMETRY_IGNORE_RUN_CONFIG", "").strip().lower() in ("1", "true")
    return not is_overruled and "SPAN" not in telemetry.capture_message_content.name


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
        step.add_state(reading.captured_state(context.actions.state_delta))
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


def _describe(error: BaseException) -> str:
    return clean_text(f"{type(error).__name__}: {error}")


def _noting(note: Callable[..., None]) -> Callable[..., Any]:
    """A wrapper that lets `note` look at a callback's arguments first."""

    def wrapper(wrapped: Callable[..., Any], _: Any, args: Args, kwargs: Kwargs) -> Any:
        frame = current.get()
        if isinstance(frame, Frame) and (frame := frame if frame.is_open else current_frame()):
            with faults.contained("taps", frame.live.abort):
                note(frame, **kwargs)
        return wrapped(*args, **kwargs)

    return wrapper


def _on_instructions(wrapped: Callable[..., Any], _: Any, args: Args, kwargs: Kwargs) -> Any:
    if (frame := current_frame()) and args and isinstance(args[0], list):
        with faults.contained("taps"):
            if is_adks_own(sys._getframe(1)):
                frame.container().injected += args[0]
    return wrapped(*args, **kwargs)


def _before_model(frame: Frame, *, llm_request: Any, callback_context: Any) -> None:
    agent = frame.container()
    agent.injected += written_into_template(agent.subject, callback_context.session)
    # Where ADK has a `call_llm` span, it stands in until `generate_content` starts.
    reading.start_model_call(agent, llm_request).attach(trace.get_current_span())


def _on_span_start(wrapped: Callable[..., None], _: Any, args: Args, kwargs: Kwargs) -> None:
    if args and args[0].name.startswith("generate_content") and (frame := current_frame()):
        with faults.contained("taps"):
            call = frame.container().last_model_call
            span = call and call.step["span"]
            if call and call.is_open and not (span and (span.name or "").startswith("generate_content")):
                call.attach(args[0])
    wrapped(*args, **kwargs)


def _on_model_error(frame: Frame, *, error: BaseException, **_: Any) -> None:
    if (
        (call := frame.container().last_model_call)
        and call.is_open
        and not isinstance(error, asyncio.CancelledError | GeneratorExit)
    ):
        call.step["error"] = _describe(error)


def _on_tool_error(
    frame: Frame, *, tool: Any, tool_args: Kwargs, tool_context: Any, error: BaseException
) -> None:
    owner = frame.container()
    call = next(
        (
            each
            for each in owner.open
            if each.step.kind == "tool" and each.step["call_id"] == tool_context.function_call_id
        ),
        None,
    )
    if not isinstance(error, asyncio.CancelledError):
        (call or _open_call(owner, tool.name, tool_args, tool_context)).step["error"] = _describe(error)


def _open_call(owner: Frame, name: str, args: Kwargs, tool_context: Any) -> Frame:
    issuer = owner.last_model_call
    if issuer is not None:
        issuer.finish()
    frozen = freeze(args)
    step = Draft(
        "tool",
        name,
        owner.step.agent,
        call_id=tool_context.function_call_id,
        args=frozen if isinstance(frozen, dict) else {},
    )
    step["issued_by"] = issuer.step if issuer and issuer.step.started else None
    call = owner.start(step)
    call.attach(trace.get_current_span())
    current.set(call)
    return call


async def _guarded(plugins: Awaitable[Any], guard: GuardHook, call: Frame) -> Any:
    answer = await plugins
    return await guard.refusal(call) if answer is None else answer


def _on_event(wrapped: Callable[..., Awaitable[Any]], _: Any, args: Args, kwargs: Kwargs) -> Awaitable[Any]:
    plugins = wrapped(*args, **kwargs)
    frame = current_frame()
    return _after_plugins(plugins, frame.live, kwargs.get("event")) if frame else plugins


async def _after_plugins(plugins: Awaitable[Any], live: LiveRun, event: Any) -> Any:
    changed = await plugins
    _take(live, event, changed or event)
    return changed


def _take(live: LiveRun, original: Event, event: Event) -> None:
    frame = live.in_flight.pop(id(original), None)
    if frame is not None and frame.is_open:
        with faults.contained("taps", live.abort):
            reading.take_event(frame, event)


def _next_nodes(wrapped: Callable[..., list[str]], _: Any, args: Args, kwargs: Kwargs) -> list[str]:
    frame = current_frame()
    return [] if frame and frame.live.halt else wrapped(*args, **kwargs)
