"""From the one line to the wire."""

import json
import logging
import sys
from pathlib import Path

import pytest
from google.adk.runners import Runner
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from receiver import grpc_receiver, http_receiver
from support import agent, book, cli, json_lines, run_python, search, value, values

import spanscore
from spanscore import instrumentor
from spanscore.adk.conversing import converse
from spanscore.demo import PHANTOM, REQUEST, scripted_concierge
from spanscore.sources.otlp.decoding import attributes
from spanscore.testing import call, transfer

BERLIN = """
import asyncio
from spanscore.adk.conversing import converse
from spanscore.demo import REQUEST, scripted_concierge
asyncio.run(converse(scripted_concierge(), [REQUEST]))
"""


@pytest.mark.parametrize(
    ("receiver", "protocol"), [(grpc_receiver, "grpc"), (http_receiver, "http/protobuf")]
)
async def test_the_berlin_run_and_its_twin_over_otlp(monkeypatch, receiver, protocol):
    with receiver() as received:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", received.endpoint)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
        spanscore.instrument(service_name="concierge")
        for repaired in (False, True):
            await converse(scripted_concierge(repaired=repaired), [REQUEST])
        assert spanscore.flush(30)
        spanscore.uninstrument()
    spans = received.spans
    berlin = [span for span in spans if span.trace_id == spans[0].trace_id]

    def named(prefix, key):
        return values([span for span in berlin if span.name.startswith(prefix)], key)

    assert len({span.span_id for span in spans}) == len(spans)
    assert (
        values([span for span in spans if span.parent_id is None], "verdict")
        == values(spans, "verdict")
        == ["fail", "pass"]
    )
    assert named("execute_tool search", "loop_count.score") == [1, 2, 3]
    assert named("execute_tool search", "loop_count.label") == ["pass", "pass", "fail"]
    assert named("execute_tool reserve", "groundedness.label") == ["fail"]
    assert named("generate_content", "groundedness.label") == ["pass", "fail"]
    assert named("invoke_agent", "groundedness.label") == ["fail", "pass", "fail"]
    assert named("invoke_agent", "instruction_adherence.checked") == [2, 2, 2]
    assert named("execute_tool reserve", "groundedness.scorer") == ["local/2"]
    assert all(span.status != 2 and span.resource["service.name"] == "concierge" for span in spans)
    events = [
        each
        for each in received.items("logs", "logRecords")
        if each.get("eventName") == "gen_ai.evaluation.result"
    ]
    labels = [attributes(each["attributes"])["gen_ai.evaluation.score.label"] for each in events]
    assert sorted(labels) == sorted(
        label for span in spans for key, label in span.attributes.items() if key.endswith(".label")
    )
    assert "spanscore.runs" in {each["name"] for each in received.items("metrics", "metrics")}


async def test_with_no_endpoint_spans_go_to_a_capped_folder_and_that_is_said_once(caplog):
    spanscore.instrument(output_max_mb=0.1)
    for _ in range(12):
        await converse(scripted_concierge(), [REQUEST])
        assert spanscore.flush(30)
    assert caplog.text.count("spans go to") == 1
    assert 50_000 < sum(file.stat().st_size for file in Path(".spanscore").glob("*.jsonl")) <= 100_000
    result = cli("score", ".spanscore", "--json")
    rows = [row for row in json_lines(result.stdout) if row["span_name"] == "execute_tool reserve_table"]
    assert (result.exit_code, rows[-2]["name"], rows[-2]["label"]) == (0, "groundedness", "fail")
    assert "capture_content" in result.stderr


@pytest.mark.parametrize("order", ["one_line(); provider()", "provider(); one_line()"])
def test_the_applications_own_provider_gets_each_span_once(order):
    done = run_python(f"""
import json, spanscore
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
exporter, one_line = InMemorySpanExporter(), spanscore.instrument
def provider():
    trace.set_tracer_provider(TracerProvider())
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))
{order}
{BERLIN}
trace.get_tracer_provider().force_flush()
spans = exporter.get_finished_spans()
print(json.dumps([(span.context.span_id, span.attributes.get("spanscore.verdict")) for span in spans]))
""")
    spans = json.loads(done.stdout)
    assert len(dict(spans)) == len(spans) >= 14
    assert [verdict for _, verdict in spans if verdict] == ["fail"]
    assert not Path(".spanscore").exists()


def test_opentelemetry_instrument_needs_no_code_change_and_a_script_may_exit_at_once():
    with http_receiver() as received:
        launcher = [Path(sys.executable).with_name("opentelemetry-instrument")]
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": received.endpoint,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        }
        run_python(
            BERLIN,
            launcher=launcher,
            OTEL_PYTHON_DISABLED_INSTRUMENTATIONS="google_adk,google-genai",
            **variables,
        )
    assert values(received.spans, "verdict") == ["fail"]


async def test_it_is_idempotent_and_reversible(scored_spans):
    built_before = scripted_concierge()
    spanscore.instrument()
    spanscore.GoogleADKInstrumentor().instrument()
    await converse(built_before, [REQUEST])
    assert values(scored_spans.spans, "verdict") == ["fail"]
    spanscore.GoogleADKInstrumentor().uninstrument()
    assert instrumentor.active is None
    assert not hasattr(vars(Runner)["run_async"], "__wrapped__")
    await converse(scripted_concierge(), [REQUEST])
    scored_spans.configure(capture_content=True)
    await converse(scripted_concierge(), [REQUEST])
    assert values(scored_spans.spans, "verdict") == ["fail", "fail"]
    assert PHANTOM in value(scored_spans.named("execute_tool reserve")[-1], "groundedness.reason")


async def test_with_capture_off_no_content_is_in_anything_that_spanscore_adds(
    scored_spans, caplog, containing
):
    caplog.set_level(logging.DEBUG, "spanscore")
    logs, metrics, logger_provider = InMemoryLogRecordExporter(), InMemoryMetricReader(), LoggerProvider()
    logger_provider.add_log_record_processor(SimpleLogRecordProcessor(logs))

    @spanscore.scorer("quoting", on="tool")
    def quoting(step, run):
        return spanscore.Score(score=0.0, reason=f"Bad: {step.args}")

    @spanscore.scorer("raising", on="tool")
    def raising(step, run):
        raise KeyError(run.user_message)

    def fetch(city: str):
        return {"error": "Zzmarker result"}

    scored_spans.configure(
        logger_provider=logger_provider, meter_provider=MeterProvider([metrics]), scorers=[quoting, raising]
    )
    script = [
        call("fetch", city="Zzmarker City", zzmarker_id="Z-99182"),
        call("book", restaurant="Zzmarker Inn"),
        ["Zzmarker Hall is booked.", transfer("zzmarker")],
    ]
    instruction = 'Never say "zzmarker". Always include the phrase "zzmarker two".'
    with pytest.raises(ValueError, match="zzmarker"):
        await converse(
            agent("a", script, fetch, book, search, instruction=instruction, sub_agents=[agent("b", [])]),
            ["A zzmarker, please"],
        )
    added = [
        item
        for span in scored_spans.spans
        for item in span.attributes.items()
        if item[0].startswith("spanscore.")
    ]
    events = [dict(each.log_record.attributes) for each in logs.get_finished_logs()]
    logged = [record.getMessage() for record in caplog.records if record.name == "spanscore"]
    assert ("spanscore.verdict", "fail") in added
    assert events
    assert logged
    assert "zzmarker" not in f"{added} {events} {logged} {metrics.get_metrics_data().to_json()}".lower()
