"""The traces of this process's latest ADK invocations, for feedback that names only the invocation."""

from __future__ import annotations

from collections import OrderedDict

ATTRIBUTE = "gcp.vertex.agent.invocation_id"
_MAX_REMEMBERED = 10_000
_traces: OrderedDict[str, str] = OrderedDict()


def remember(invocation_id: str, trace_id: str) -> None:
    _traces[invocation_id] = trace_id
    if len(_traces) > _MAX_REMEMBERED:
        _traces.popitem(last=False)


def trace_of(invocation_id: str) -> str | None:
    return _traces.get(invocation_id)
