"""The taps on model calls, tool calls and events. They lie below the plugins, which can be switched off."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from opentelemetry import trace

from spanscore import faults
from spanscore.jsonlike import clean_text, freeze
from spanscore.patches import Patches, Wrapper
from spanscore.record.builder import Draft
from spanscore.sources.adk.authorship import Contents, Written
from spanscore.sources.adk.events import take_event
from spanscore.sources.adk.guard import GuardHook
from spanscore.sources.adk.injected import is_adks_own, written_into_template
from spanscore.sources.adk.inspecting import is_delegated_to
from spanscore.sources.adk.live_run import Frame, LiveRun, current, current_frame
from spanscore.sources.adk.prompts import user_text
from spanscore.sources.adk.replies import keep_prompt, start_model_call
from spanscore.sources.adk.voice import Voice

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

PLUGINS = "google.adk.plugins.plugin_manager"


def install(patches: Patches, guard: GuardHook | None) -> None:
    callbacks: dict[str, Wrapper] = {
        "before_agent": noting(lambda frame, **_: frame.attach(trace.get_current_span())),
        "before_model": noting(_before_model),
        "after_model": noting(_after_model),
        "on_model_error": noting(_on_model_error),
        "on_tool_error": noting(_on_tool_error),
        "before_tool": partial(_before_tool, guard),
        "on_event": _on_event,
    }
    for name, wrapper in callbacks.items():
        patches.wrap(PLUGINS, f"PluginManager.run_{name}_callback", wrapper)
    # This comes after every callback, and before a context cache takes the instruction out of the request.
    patches.wrap("google.adk.agents", "InvocationContext.increment_llm_call_count", noting(_on_model_asked))
    patches.wrap("google.adk.models.llm_request", "LlmRequest.append_instructions", _on_instructions)
    if hasattr(LlmRequest, "_append_dynamic_instructions"):
        patches.wrap(
            "google.adk.models.llm_request", "LlmRequest._append_dynamic_instructions", _on_instructions
        )
    for processor in ("SynchronousMultiSpanProcessor", "ConcurrentMultiSpanProcessor"):
        patches.wrap("opentelemetry.sdk.trace", f"{processor}.on_start", _on_span_start)


def describe(error: BaseException) -> str:
    return clean_text(f"{type(error).__name__}: {error}")


def noting(note: Callable[..., None]) -> Callable[..., Any]:
    """A wrapper that lets `note` look at a callback's arguments first."""

    def wrapper(wrapped: Callable[..., Any], _: Any, args: Args, kwargs: Kwargs) -> Any:
        frame = current.get()
        if isinstance(frame, Frame) and (frame := frame if frame.is_open else current_frame()):
            with faults.contained("taps", frame.live.abort):
                note(frame, **kwargs)
        return wrapped(*args, **kwargs)

    return wrapper


def _on_instructions(wrapped: Callable[..., Any], request: Any, args: Args, kwargs: Kwargs) -> Any:
    if frame := current_frame():
        with faults.contained("taps"):
            agent = frame.container()
            # No callback is shown the request of a live connection, which ADK builds again as it goes.
            if agent.is_voice and agent.request is not request:
                agent.request, agent.injected = request, []
            if args and isinstance(args[0], list) and is_adks_own(sys._getframe(1)):
                agent.injected += args[0]
    return wrapped(*args, **kwargs)


def _before_model(frame: Frame, *, llm_request: Any, callback_context: Any) -> None:
    agent = frame.container()
    if agent.is_voice:  # There it screens the user's words, and no model call follows from it.
        return
    agent.injected += written_into_template(agent.subject, callback_context.session)
    is_open_to_code = (
        agent.subject.before_model_callback or callback_context._invocation_context.plugin_manager.plugins
    )
    agent.written, agent.contents = Written(), Contents(llm_request.contents) if is_open_to_code else None
    agent.task = user_text(callback_context.user_content) if is_delegated_to(agent.subject) else ""
    # Where ADK has a `call_llm` span, it stands in until `generate_content` starts.
    start_model_call(agent, llm_request).attach(trace.get_current_span())


def _on_model_asked(frame: Frame, **_: Any) -> None:
    if call := frame.container().last_model_call:
        keep_prompt(call)


def _after_model(frame: Frame, *, llm_response: Any, **_: Any) -> None:
    agent = frame.container()
    call = agent.last_model_call
    # After an error, a response is what a callback gave in its place.
    if call and not agent.is_voice and not call.step["error"] and not llm_response.partial:
        agent.written.add(llm_response.content)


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
        call.step["error"] = describe(error)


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
        (call or _open_call(owner, tool.name, tool_args, tool_context)).step["error"] = describe(error)


def _before_tool(
    guard: GuardHook | None, wrapped: Callable[..., Awaitable[Any]], _: Any, args: Args, kwargs: Kwargs
) -> Awaitable[Any]:
    call = None
    if frame := current_frame():
        with faults.contained("taps", frame.live.abort):
            call = _open_call(
                frame.container(), kwargs["tool"].name, kwargs["tool_args"], kwargs["tool_context"]
            )
    plugins = wrapped(*args, **kwargs)
    return _guarded(plugins, guard, call) if call and guard else plugins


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
    if (confirmation := tool_context.tool_confirmation) is not None:
        step["confirmation"] = "given" if confirmation.confirmed else "refused"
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
    take(live, event, changed or event)
    return changed


def take(live: LiveRun, original: Event, event: Event) -> None:
    frame = live.in_flight.pop(id(original), None)
    if frame is not None and frame.is_open:
        with faults.contained("taps", live.abort):
            if frame.is_voice and isinstance(live.turns, Voice):
                live.turns.take_event(frame, event)
            else:
                take_event(frame, event)
