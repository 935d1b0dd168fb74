"""`spanscore doctor`"""

from pathlib import Path

import pytest
from gateways import gateway
from google.adk.plugins.plugin_manager import PluginManager
from programs import free_port
from receiver import grpc_receiver, http_receiver
from support import cli, json_lines


def problems():
    result = cli("doctor", "--json")
    found = [each for each in json_lines(result.stdout) if each["status"] == "problem"]
    assert (result.exit_code, all(each["fix"] for each in found)) == (int(bool(found)), True)
    return [each["check"] for each in found]


@pytest.mark.parametrize(
    ("receiver", "protocol"), [(grpc_receiver, "grpc"), (http_receiver, "http/protobuf")]
)
def test_whether_the_endpoint_answers(monkeypatch, receiver, protocol):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    with receiver() as received:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", received.endpoint)
        assert problems() == []
    assert problems() == ["endpoint"]


def test_secrets_are_hidden(monkeypatch):
    monkeypatch.setenv(
        "OTEL_EXPORTER_OTLP_ENDPOINT", f"http://me:hunter2@127.0.0.1:{free_port()}/?key=hunter2"
    )
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=hunter2")
    assert "hunter2" not in cli("doctor", "--json").output


@pytest.mark.parametrize(
    ("name", "value", "check"),
    [
        ("SPANSCORE_SAMPLE_RATE", "7", "settings"),
        ("SPANSCORE_MODEL", "gemini-2.5-flash", "tier judge"),
        ("SPANSCORE_MODEL", "nope", "tier judge"),
        ("SPANSCORE_RECORD_ONLY", "true", "gateway"),
        ("SPANSCORE_ANNOTATE", "mlflow", "settings"),
        ("OTEL_SDK_DISABLED", "TRUE", "endpoint"),
    ],
)
def test_each_problem_has_a_fix(monkeypatch, name, value, check):
    monkeypatch.setenv(name, value)
    assert problems() == [check]


def test_a_limit_on_length_is_a_problem_for_recordings(monkeypatch):
    monkeypatch.setenv("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "100")
    assert problems() == []
    monkeypatch.setenv("SPANSCORE_CAPTURE_CONTENT", "true")
    assert problems() == ["limits"]


def test_a_score_view_that_is_down(monkeypatch):
    monkeypatch.setenv("SPANSCORE_ANNOTATE", "phoenix")
    monkeypatch.setenv("PHOENIX_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    assert problems() == ["score view phoenix"]


def test_the_gateway_and_the_checks_are_known(monkeypatch):
    Path("spanscore.toml").write_text(
        'record_only = true\n[[agents.desk.checks]]\nname = "short"\nrequire = "size(text) < 99"'
    )
    with gateway(f"http://127.0.0.1:{free_port()}") as served:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", served.url)
        found = {each["check"]: each["detail"] for each in json_lines(cli("doctor", "--json").stdout)}
    assert ("it scores this agent" in found["gateway"], found["checks"]) == (
        True,
        "all compile (desk: short)",
    )


def test_a_moved_wrap_point(monkeypatch):
    monkeypatch.delattr(PluginManager, "run_on_tool_error_callback")
    assert problems() == ["wrap points"]


def test_it_says_when_adk_exports_content(monkeypatch):
    monkeypatch.setenv("ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN", "1")
    assert "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=false" in cli("doctor").stdout


def test_an_output_folder_that_cannot_be_made(monkeypatch):
    monkeypatch.setenv("SPANSCORE_OUTPUT_DIR", f"{__file__}/spans")
    assert problems() == ["endpoint"]
