"""Results as metrics. They go out even when a span has had to leave without its scores."""

from __future__ import annotations

from spanscore.otel.attributes import Attributes
from spanscore.record.result import Result
from spanscore.record.steps import Container, ToolCall
from spanscore.sinks.context import context_of
from spanscore.sinks.signals import Signals


class MetricSink:
    def __init__(self, signals: Signals) -> None:
        self._signals = signals

    def emit(self, result: Result) -> None:
        if not (result.is_final and self._signals.has_metrics):
            return
        metrics, step, context = self._signals.metrics, result.step, context_of(result.step)
        agent = metrics.bounded(step.agent or step.name)
        where: Attributes = {"gen_ai.agent.name": agent, "spanscore.step.kind": step.kind}
        if step.kind == "tool":
            where["gen_ai.tool.name"] = metrics.bounded(step.safe_name)
        model = (
            step.issued_by.model
            if isinstance(step, ToolCall) and step.issued_by
            else result.facts.get("model")
        )
        traits = metrics.traits(model, result.run.release)
        if result.shed:
            metrics.count_shed(result.shed)
        elif result.run.is_sampled:
            metrics.count_time(result.seconds)
            # A score is counted where it arose, not again on each span above.
            for score in (each for each in result.scores.values() if not each.inherited):
                metrics.count_score(score, where, context, traits)
        if result.facts and not _repeats_a_halt(result):
            metrics.count_facts(result.facts, where, context)
        if result.verdict:
            metrics.count_run(agent, result.verdict, traits, context)


def _repeats_a_halt(result: Result) -> bool:
    """When the guard ends a run, both the step at fault and the outermost one say so."""
    return result.step.parent is None and any(
        isinstance(each.step, Container) and each.step.guard_action
        for each in result.walk()
        if each is not result
    )
