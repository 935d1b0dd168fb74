"""Earlier turns, taken from the ADK session, since they may have run in another process."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

from google.adk.agents import InvocationContext
from google.adk.events import Event
from google.genai import types

from spanscore.jsonlike import Json, clean_text, freeze
from spanscore.record.builder import RecordedRun
from spanscore.sources.adk.definitions import DefinedAgents
from spanscore.sources.adk.guard import GUARD_ACTION
from spanscore.sources.adk.state import captured_state
from spanscore.sources.files.adk_events import UNFOUNDED, read_events


class _Marker(NamedTuple):
    event_id: str | None  # The last one when the run began.
    invocation_id: str
    is_live: bool  # A voice connection is one invocation with many turns.


class SessionHistory:
    """A session's events before one run, less those that a rewind undid. ADK changes none of them later.

    `own` is how many of the last events are the run's own.
    """

    def __init__(self, context: InvocationContext, own: int, state: Mapping[str, Json], root: Any) -> None:
        loaded = context.session.events
        self._events = _not_undone(loaded)
        self._length = len(self._events) - own
        self.has_rewind = len(self._events) < len(loaded)
        self._state = state
        self.is_cut = _is_cut(context, len(loaded) - own)
        self._agents = DefinedAgents(root, tuple(context.plugin_manager.plugins), sees_less=self.is_cut)
        self.marker: Hashable = _Marker(
            self._events[-1].id if self._events else None,
            context.invocation_id,
            context.live_request_queue is not None,
        )

    def ends_with(self, marker: Any) -> bool:
        return self._after(marker) == []

    def since(self, marker: Any) -> Sequence[RecordedRun] | None:
        unread = self._after(marker)
        return None if unread is None else self._read(unread, self._length - len(unread))

    def _after(self, marker: Any) -> list[Event] | None:
        """The events after the run with this marker, or None if it is not among them."""
        earlier = self._events[: self._length]

        def is_its_own(event: Event) -> bool:
            return event.invocation_id == marker.invocation_id and (
                marker.is_live or not _starts_a_run(event)
            )

        at = next((at for at in reversed(range(self._length)) if earlier[at].id == marker.event_id), None)
        if at is not None:
            return list(dropwhile(is_its_own, earlier[at + 1 :]))
        # The run may have begun before the first event that is loaded.
        begins_within_it = bool(earlier) and is_its_own(earlier[0]) and not self.has_rewind
        return (
            list(dropwhile(is_its_own, earlier))
            if begins_within_it and (self.is_cut or marker.event_id is None)
            else None
        )

    def whole(self) -> Sequence[RecordedRun]:
        return self._read(self._events[: self._length], 0) if self._length else []

    def _read(self, events: Sequence[Event], start: int) -> list[RecordedRun]:
        # The session has only its last state. What no event has set since was there from the start.
        changed = {key for event in self._events[start:] for key in event.actions.state_delta}
        state = {key: value for key, value in self._state.items() if key not in changed}
        for event in self._events[:start]:
            state |= captured_state(
                {key: event.actions.state_delta[key] for key in changed & event.actions.state_delta.keys()}
            )
        documents = [_as_json(event) for event in events if GUARD_ACTION not in (event.custom_metadata or ())]
        return [
            run.build()
            for run in read_events(documents, None, "session", state, self._agents, keep_last=True)
        ]


def _not_undone(events: Sequence[Event]) -> tuple[Event, ...]:
    """As ADK reads them: from the end, so that a later rewind can undo an earlier one."""
    if not any(event.actions.rewind_before_invocation_id for event in events):
        return tuple(events)
    starts = {event.invocation_id: at for at, event in reversed(list(enumerate(events)))}
    kept, stop = [], len(events)
    for at in reversed(range(len(events))):
        if at < stop and (undone := events[at].actions.rewind_before_invocation_id):
            stop = min(starts.get(undone, at), at)
        elif at < stop:
            kept.append(events[at])
    return tuple(reversed(kept))


def _is_cut(context: InvocationContext, loaded: int) -> bool:
    window = getattr(context.run_config, "get_session_config", None)
    if window is None:
        return False
    return bool(window.after_timestamp) or (
        window.num_recent_events is not None and loaded >= window.num_recent_events
    )


def _starts_a_run(event: Event) -> bool:
    """A node speaks in the user's name too, to hand on a task's result."""
    return event.author == "user" and not getattr(vars(event).get("node_info"), "path", None)


def _as_json(event: Event) -> dict[str, Any]:
    """What `read_events` reads of an event. A whole `model_dump` would take several times as long."""
    actions, content = event.actions, event.content
    document = {
        "author": event.author,
        "branch": event.branch,
        "partial": event.partial,
        "is_bare": not (event.usage_metadata or event.finish_reason or event.model_version),
        "content": content
        and {"role": content.role, "parts": [_part_as_json(part) for part in content.parts or ()]},
        "actions": {
            "state_delta": captured_state(actions.state_delta),
            "compaction": actions.compaction,
            "requested_tool_confirmations": list(actions.requested_tool_confirmations),
        },
        "custom_metadata": {UNFOUNDED: freeze((event.custom_metadata or {}).get(UNFOUNDED))},
        "output": freeze(vars(event).get("output")),
    }
    for name in ("grounding_metadata", "input_transcription", "output_transcription"):
        if value := getattr(event, name):
            document[name] = value.model_dump(exclude_none=True)
    if node := vars(event).get("node_info"):
        document["node_info"] = {"path": node.path}
    return document


def _part_as_json(part: types.Part) -> dict[str, Any]:
    if call := part.function_call:
        return {"function_call": {"id": call.id, "name": call.name, "args": freeze(call.args)}}
    if result := part.function_response:
        return {
            "function_response": {
                "id": result.id,
                "name": result.name,
                "response": Json.capture(result.response),
                "parts": bool(result.parts),
            }
        }
    if served := getattr(part, "tool_response", None):
        return {"tool_response": {"response": freeze(served.response)}}
    if executed := part.code_execution_result:
        return {"code_execution_result": {"output": freeze(executed.output)}}
    return {
        "text": clean_text(part.text or ""),
        "thought": part.thought,
        "inline_data": bool(part.inline_data or part.file_data),
    }
