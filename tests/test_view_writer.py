"""A score view that is down, slow or choosy costs the agent nothing, and what is dropped is counted."""

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from programs import free_port
from receiver import json_receiver
from support import chat, cli, metric_points, values, write_chats

import spanscore
from spanscore.adk.conversing import converse
from spanscore.demo import REQUEST, scripted_concierge
from spanscore.sinks.views import writer
from spanscore.sinks.views.annotation import Annotation
from spanscore.sinks.views.sink import VIEWS
from spanscore.testing import ScoredSpans


def annotations(count):
    return [Annotation("a" * 32, f"{at:016x}", 1, "groundedness", "pass", 1.0) for at in range(count)]


@pytest.fixture
def backend(monkeypatch):
    with json_receiver() as received:
        for name in ("PHOENIX_ENDPOINT", "LANGFUSE_HOST", "MLFLOW_TRACKING_URI"):
            monkeypatch.setenv(name, received.endpoint)
        for name in (
            "LANGFUSE_PUBLIC_KEY",
            "LANGFUSE_SECRET_KEY",
            "PHOENIX_API_KEY",
            "MLFLOW_TRACKING_TOKEN",
        ):
            monkeypatch.setenv(name, "key")
        yield received


async def test_a_backend_that_is_down_changes_no_span_and_the_overflow_is_counted(monkeypatch):
    monkeypatch.setenv("PHOENIX_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr(writer, "MAX_WAITING", 3)
    reader = InMemoryMetricReader()
    with ScoredSpans(annotate=["phoenix"], meter_provider=MeterProvider([reader])) as scored:
        await converse(scripted_concierge(), [REQUEST])
        assert not spanscore.flush(60)
        assert values(scored.spans, "verdict") == ["fail"]
        points = metric_points(reader, "spanscore.annotations")
    counts = {each.attributes["spanscore.annotation.outcome"]: each.value for each in points}
    assert (counts["written"], counts["dropped"] > 3) == (0, True)


@pytest.mark.parametrize(("name", "requests"), [("phoenix", 2), ("langfuse", 2), ("mlflow", 150)])
def test_scores_wait_out_an_outage_and_go_in_batches(backend, name, requests):
    sender, backend.status = writer.Writer(name, VIEWS[name]()), 503
    sender.add(annotations(150) * 2)
    assert not sender.flush(60)
    backend.status, backend.requests = 200, []
    assert sender.flush(60)
    sender.close()
    assert (sender.counts, len(backend.requests)) == ({"written": 150, "dropped": 0}, requests)
    assert {headers["Authorization"] for _, headers, _ in backend.requests} <= {
        "Bearer key",
        "Basic a2V5OmtleQ==",
    }


@pytest.mark.parametrize(("status", "answer", "dropped"), [(207, {"errors": [{}, {}]}, 2), (400, {}, 5)])
def test_what_is_refused_is_not_sent_again(backend, status, answer, dropped):
    sender, backend.status, backend.answer = writer.Writer("langfuse", VIEWS["langfuse"]()), status, answer
    sender.add(annotations(5))
    assert sender.flush(60)
    sender.close()
    assert (sender.counts["dropped"], len(backend.requests)) == (dropped, 1)


def test_a_score_whose_span_never_comes_is_given_up_and_holds_up_no_other(backend, monkeypatch):
    monkeypatch.setattr(writer, "GIVE_UP_S", 0)
    sender, backend.refuses = writer.Writer("phoenix", VIEWS["phoenix"]()), f"{2:016x}"
    sender.add(annotations(5))
    assert sender.flush(60)
    sender.close()
    assert sender.counts == {"written": 4, "dropped": 1}


def test_the_command_says_what_did_not_arrive(backend, monkeypatch):
    monkeypatch.setenv("SPANSCORE_ANNOTATE", "phoenix")
    backend.status = 401
    result = cli("score", write_chats("chat.jsonl", [chat("U: Hi.", "A: Hello.")]), "-o", "out.jsonl")
    assert (result.exit_code, "did not reach phoenix" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "variable"), [("mlflow", "MLFLOW_TRACKING_URI"), ("langfuse", "LANGFUSE_PUBLIC")]
)
def test_a_missing_variable_is_named(name, variable):
    with pytest.raises(ValueError, match=variable):
        spanscore.instrument(annotate=[name])
