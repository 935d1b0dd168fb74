"""OpenTelemetry's own variables mean what its specification says, and none stops the application."""

import logging
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from receiver import grpc_receiver, http_receiver
from support import agent, cli, example, run_python, search, values

import spanscore
from spanscore.adk.conversing import converse
from spanscore.testing import call


@pytest.fixture
def run(monkeypatch, caplog):
    """Runs an agent under some variables, and gives what was logged."""

    async def with_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value)
        with caplog.at_level(logging.WARNING, "spanscore"):
            spanscore.instrument(capture_content=True)
            await converse(
                agent("a", [call("search", city="Berlin"), "Try Green Lotus."], search), ["Berlin"]
            )
            spanscore.uninstrument()
        return " ".join(each.getMessage() for each in caplog.records if each.name == "spanscore")

    return with_variables


@pytest.mark.parametrize(
    ("receiver", "variables", "warning"),
    [
        (grpc_receiver, {"EXPORTER_OTLP_PROTOCOL": "GRPC"}, ""),
        (http_receiver, {"EXPORTER_OTLP_PROTOCOL": "HTTP/Protobuf", "TRACES_EXPORTER": " OTLP "}, ""),
        (http_receiver, {"EXPORTER_OTLP_PROTOCOL": "http/json"}, "'http/json' is not supported"),
        (http_receiver, {"TRACES_EXPORTER": "pigeon"}, "'pigeon', which is not installed"),
    ],
)
async def test_any_case_works_and_what_cannot_be_honoured_warns(run, receiver, variables, warning):
    with receiver() as backend:
        logged = await run(EXPORTER_OTLP_ENDPOINT=backend.endpoint, **variables)
    assert (values(backend.spans, "verdict"), warning in logged, bool(logged)) == (
        ["fail"],
        True,
        bool(warning),
    )


@pytest.mark.parametrize(("exporters", "is_sent"), [("console", False), ("console,otlp", True)])
def test_the_console_exporter(exporters, is_sent):
    code = """
import asyncio, spanscore
from spanscore.adk.conversing import converse
from support import agent
spanscore.instrument()
asyncio.run(converse(agent("a", ["Hello."]), ["Hi."]))
"""
    with http_receiver() as backend:
        done = run_python(code, OTEL_TRACES_EXPORTER=exporters, OTEL_EXPORTER_OTLP_ENDPOINT=backend.endpoint)
    assert ('"spanscore.verdict"' in done.stdout, bool(backend.spans)) == (True, is_sent)


async def test_a_disabled_sdk_is_said_to_be_off(run):
    logged = await run(SDK_DISABLED="true")
    assert ("is off" in logged, "spans go to" in logged, Path(".spanscore").exists()) == (True, False, False)


async def test_the_limit_on_length_holds_for_our_attributes(run):
    with http_receiver() as backend:
        await run(EXPORTER_OTLP_ENDPOINT=backend.endpoint, ATTRIBUTE_VALUE_LENGTH_LIMIT="100")
    assert {len(each) for each in values(backend.spans, "record")} == {100}
    assert max(len(str(each)) for span in backend.spans for each in span.attributes.values()) == 100


@pytest.mark.parametrize(
    ("receiver", "protocol"), [(grpc_receiver, "grpc"), (http_receiver, "http/protobuf")]
)
async def test_a_partial_success_warns(run, containing, receiver, protocol):
    with receiver() as backend:
        backend.answer = ExportTraceServiceResponse(partial_success={"rejected_spans": 9}).SerializeToString()
        logged = await run(EXPORTER_OTLP_ENDPOINT=backend.endpoint, EXPORTER_OTLP_PROTOCOL=protocol)
    assert ("export of traces, but rejected" in logged, containing["export"] > 0) == (True, True)


def test_a_signals_own_endpoint_is_used_as_given(berlin_recording, monkeypatch):
    with http_receiver() as backend:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{backend.endpoint}/ingest/spans")
        cli("replay", berlin_recording, "--agent", example("berlin"))
    assert set(backend.paths) == {"/ingest/spans"}
