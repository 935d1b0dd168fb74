"""The start of a live run."""

from __future__ import annotations

import os
from typing import Any

from google.adk.agents import InvocationContext
from google.genai import types
from opentelemetry import trace

from spanscore import credentials
from spanscore.jsonlike import Json
from spanscore.record.builder import RunBuilder
from spanscore.record.steps import RunId
from spanscore.sources import invocations
from spanscore.sources.adk.live_run import Frame
from spanscore.sources.adk.session_history import SessionHistory
from spanscore.sources.adk.state import captured_state
from spanscore.sources.fields import release_in


def new_run(root: Frame, context: InvocationContext) -> RunBuilder:
    session, span = context.session, root.step["span"]
    resource = getattr(trace.get_current_span(), "resource", None)
    if span:
        invocations.remember(context.invocation_id, span.trace_id)
    return RunBuilder(
        RunId((session.app_name, session.user_id, session.id), os.urandom(8).hex()),
        session_id=session.id,
        trace_id=span.trace_id if span else None,
        release=release_in(resource.attributes) if resource else None,
        is_private=_forbids_content(context.run_config),
        is_sampled=root.live.is_sampled,
    )


def begin_run(root: Frame, run: RunBuilder, context: InvocationContext, agent: Any, own_events: int) -> None:
    """Open the run in the engine. `own_events` is how many of the session's last events belong to it."""
    state = captured_state(context.session.state)
    history = SessionHistory(context, own_events, state, agent)
    run.fields.update(
        user_message=root.user_text,
        state=state,
        is_windowed=history.is_cut,
        is_rewound=history.has_rewind,
    )
    root.live.is_streaming |= bool(context.run_config and context.run_config.streaming_mode.name == "SSE")
    root.live.engine.begin(run.run_start(), history)


def results_in(message: types.Content | None) -> Json:
    """Those of earlier calls that came with a message. A credential is none."""
    responses = [
        part.function_response for part in (message and message.parts) or () if part.function_response
    ]
    return Json.capture([each.response for each in responses if each.name != credentials.REQUEST])


def _forbids_content(run_config: Any) -> bool:
    """Whether this request asks for no content on its spans, and ADK lets a request decide that."""
    telemetry = getattr(run_config, "telemetry", None)
    if telemetry is None or telemetry.capture_message_content is None:
        return False
    is_overruled = os.environ.get("ADK_TELEMETRY_IGNORE_RUN_CONFIG", "").strip().lower() in ("1", "true")
    return not is_overruled and "SPAN" not in telemetry.capture_message_content.name
