"""Metrics and sampling."""

import pytest
from google.adk.models import LlmResponse
from google.genai import types
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from support import agent, metric_points, root, search, values

import spanscore
from spanscore import instrumentor
from spanscore.adk.conversing import converse
from spanscore.demo import REQUEST, scripted_concierge
from spanscore.engine.sampling import is_sampled
from spanscore.testing import call


@pytest.fixture
def reader():
    return InMemoryMetricReader()


def totals(reader, name, *keys):
    assert spanscore.flush(30)
    found = {}
    for point in metric_points(reader, name):
        labels = tuple(point.attributes.get(key) for key in keys)
        found[labels] = found.get(labels, 0) + point.value
    return found


async def test_a_run_is_counted_even_when_the_tracer_drops_its_spans(reader):
    spanscore.instrument(
        tracer_provider=TracerProvider(sampler=ALWAYS_OFF), meter_provider=MeterProvider([reader])
    )
    await converse(scripted_concierge(), [REQUEST])
    assert totals(reader, "spanscore.runs", "gen_ai.agent.name", "spanscore.verdict") == {
        ("concierge", "fail"): 1,
        ("concierge", "pass"): 0,
        ("concierge", "unscored"): 0,
    }
    counted = totals(
        reader, "spanscore.evaluations", "gen_ai.evaluation.name", "gen_ai.evaluation.score.label"
    )
    assert (
        counted["groundedness", "pass"],
        counted["groundedness", "fail"],
        counted["loop_count", "fail"],
    ) == (4, 2, 1)
    assert sum(point.sum for point in metric_points(reader, "spanscore.loop_count")) == 1 + 2 + 3 + 1
    assert totals(reader, "spanscore.queue.depth") == {(): 0}


async def test_exemplars_lead_to_the_trace(scored_spans, reader):
    scored_spans.configure(meter_provider=MeterProvider([reader]))
    await converse(scripted_concierge(), [REQUEST])
    assert instrumentor.active.engine.flush(30)  # A flush would collect the exemplars.
    points = metric_points(reader, "spanscore.score")
    trace_id = root(scored_spans).context.trace_id
    assert {exemplar.trace_id for point in points for exemplar in point.exemplars} == {trace_id}
    assert max(points[0].explicit_bounds) == 1


async def test_errors_refusals_and_guard_actions_are_counted_under_bounded_labels(scored_spans, reader):
    scored_spans.configure(meter_provider=MeterProvider([reader]), guard=spanscore.Guard(max_repeats=1))
    made_up = LlmResponse(content=types.Content(role="model", parts=[call("made_up_tool")]))
    script = [made_up, "I cannot help with that.", *[call("search", city="Berlin")] * 4]
    await converse(
        agent("a", script, search, on_tool_error_callback=lambda **_: {"error": "no"}), ["Berlin", "Berlin"]
    )
    assert totals(reader, "spanscore.tool.errors", "gen_ai.tool.name") == {("(unknown)",): 1}
    assert totals(reader, "spanscore.refusals") == {(): 1}
    assert totals(reader, "spanscore.guard.actions", "spanscore.step.kind") == {("tool",): 3, ("agent",): 1}


def test_sampling_is_a_stable_hash():
    picked = [number for number in range(10_000) if is_sampled(f"session-{number}", 0.1)]
    assert (len(picked), picked[:3]) == (1044, [6, 10, 14])


async def test_a_session_is_scored_whole_or_not_at_all(scored_spans):
    scored_spans.configure(sample_rate=0.5)
    for number in range(8):
        scored_spans.clear()
        await converse(agent("a", ["Berlin."] * 3), ["Berlin"] * 3, session_id=f"session-{number}")
        ours = [key for span in scored_spans.spans for key in span.attributes if key.startswith("spanscore.")]
        expected = is_sampled(f"session-{number}", 0.5)
        assert (len(values(scored_spans.spans, "verdict")), bool(ours)) == (3 * expected, expected)
