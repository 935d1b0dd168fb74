"""When a run has waited long enough. OTLP does not say that a trace is complete, so its shape has to."""

from __future__ import annotations

from collections.abc import Collection

from spanscore.gateway.intake import is_top
from spanscore.gateway.store import Limits
from spanscore.gateway.traces import Trace
from spanscore.record.builder import RecordedRun
from spanscore.record.steps import CONTAINERS, TRANSFER_TOOL, BaseStep, ModelCall, ToolCall
from spanscore.sources.otlp.recorded_runs import is_recorded

LONGEST_WAIT = 10  # In waits, for a trace that never goes quiet.


def ready_at(run: RecordedRun, held: Collection[str], trace: Trace, limits: Limits) -> float:
    """`held` are the ids of the run's unsent spans."""
    came = [trace.held[span_id] for span_id in held]
    if _is_whole(run, trace):
        return max(came) + limits.settle
    return min(trace.heard + limits.wait, min(came) + LONGEST_WAIT * limits.wait)


def _is_whole(run: RecordedRun, trace: Trace) -> bool:
    if run.steps[-1].span is None:
        return False
    if is_recorded(run):
        return not run.start.has_gaps and not run.start.unscorable
    parents = {step.parent.started for step in run.steps if step.parent}
    issuers = {step.issued_by.started for step in run.steps if isinstance(step, ToolCall) and step.issued_by}
    calls = [step for step in run.steps if step.kind not in CONTAINERS]
    return (
        bool(calls)
        and calls[-1].kind == "llm"
        and all(_reaches_the_top(step, trace) for step in run.steps)
        and all(step.started in parents for step in run.steps if step.kind == "agent")
        and all(step.issued_by or step.name == TRANSFER_TOOL for step in calls if isinstance(step, ToolCall))
        and all(
            not step.is_unread and (step.started in issuers or not step.calls_tools)
            for step in calls
            if isinstance(step, ModelCall)
        )
    )


def _reaches_the_top(step: BaseStep, trace: Trace) -> bool:
    span_id = step.span.span_id if step.span else None
    for _ in trace.spans:  # Parents may run in a circle.
        if span_id is None or span_id not in trace.spans:
            break
        if is_top(trace.items[span_id].message):
            return True
        span_id = trace.spans[span_id].parent_id
    return False
