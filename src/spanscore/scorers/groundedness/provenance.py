"""How one value stood where a model first wrote it. Only that value is traced there, and only on demand."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from spanscore.config import Settings
from spanscore.jsonlike import Json
from spanscore.record.steps import ModelCall, ToolCall
from spanscore.score import Finding
from spanscore.scorers.evidence.source import Query, Source
from spanscore.scorers.evidence.view import Standing, View
from spanscore.scorers.groundedness.arguments import confident_findings, trace_arguments
from spanscore.scorers.groundedness.confidence import weigh
from spanscore.scorers.groundedness.findings import NOT_IN_EVIDENCE
from spanscore.scorers.groundedness.situation import Situation
from spanscore.scorers.groundedness.tracing import trace_value
from spanscore.scorers.text import spaced

_CLEARLY_A_CHOICE = 0.3


def attest(settings: Settings, agent: str | None, written: Source, query: Query, before: View) -> Standing:
    """`written` is a model's text or a call's arguments, and `before` what that model had to go by."""

    def holds(value: Any) -> bool:
        return Source.of("model", value).holds(query)

    def is_among(findings: Iterable[Finding]) -> bool:
        return any(holds(each.value) or spaced(each.value) in spaced(query.text) for each in findings)

    if (tool := written.entry.tool) is not None:
        issuer = ModelCall(name="model", tools=Json.of(Situation.of(before).declarations))
        call = ToolCall(name=tool, agent=agent, args=written.value, issued_by=issuer)
        arguments = trace_arguments(call, before, settings, holds)
        if confident_findings(arguments, call, settings):
            return Standing.INVENTED
        doubts = weigh(arguments.proposals, settings, agent).doubtful
        if arguments.authored or (doubts and max(each.confidence for each in doubts) < _CLEARLY_A_CHOICE):
            return Standing.ESTABLISHED
        return Standing.ASKED if arguments.unchecked or doubts else Standing.UNCHECKED
    text = written.raw.decode() if written.is_data else written.value
    trace = trace_value(text, holds, before, is_number=query.is_number)
    if is_among(
        finding
        for finding in weigh(trace.proposals, settings, agent).confident
        if finding.problem == NOT_IN_EVIDENCE
    ):
        return Standing.INVENTED
    is_worked_out = query.is_number and any(holds(value.text) for value in trace.worked_out)
    return Standing.ESTABLISHED if is_worked_out else Standing.UNCHECKED
