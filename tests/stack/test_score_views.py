"""Scores in the real Phoenix and MLflow, read back through their APIs. Langfuse has only its client here."""

import json
import subprocess
from pathlib import Path

import pytest
import requests
import view_servers
from foreign_spans import request_of, shop_run
from gateways import gateway
from programs import eventually, installed
from receiver import json_receiver
from support import agent, chat, cli, new_session, run_python, values, write_chats

import spanscore
from spanscore.adk.conversing import converse, runner_for, say
from spanscore.demo import PHANTOM, REQUEST, scripted_concierge
from spanscore.sources import invocations
from spanscore.testing import ScoredSpans

INVENTED = "The kettle is $67.20."


class Phoenix:
    name, start = "phoenix", staticmethod(view_servers.phoenix)

    def __init__(self, url):
        self.url, self.variables = url, {"PHOENIX_COLLECTOR_ENDPOINT": url}

    def get(self, path, **query):
        answer = requests.get(f"{self.url}/v1/projects/default/{path}", query | {"limit": 1000}, timeout=30)
        return answer.json()["data"] if answer.ok else []

    def scores(self, trace_id):
        spans = [each["context"] for each in self.get("spans")]
        ids = [each["span_id"] for each in spans if each["trace_id"] == trace_id]
        found = self.get("span_annotations", span_ids=ids) if ids else []
        return [
            (each["span_id"], each["name"], each["result"]["label"], each["result"]["explanation"] or "")
            for each in found
        ]

    def feedback(self, trace_id):
        found = self.get("trace_annotations", trace_ids=[trace_id])
        return [(each["annotator_kind"], each["result"]["label"]) for each in found]


class Mlflow:
    name, start = "mlflow", staticmethod(view_servers.mlflow)

    def __init__(self, url):
        self.url = url
        self.variables = {
            "MLFLOW_TRACKING_URI": url,
            "OTEL_EXPORTER_OTLP_HEADERS": "x-mlflow-experiment-id=0",
        }

    def assessments(self, trace_id):
        answer = requests.get(f"{self.url}/api/3.0/mlflow/traces/tr-{trace_id}", timeout=30)
        return answer.json()["trace"]["trace_info"].get("assessments", []) if answer.ok else []

    def feedback(self, trace_id):
        found = (each for each in self.assessments(trace_id) if each["assessment_name"] == "user_feedback")
        return [(each["source"]["source_type"], each["metadata"]["label"]) for each in found]

    def scores(self, trace_id):
        found = self.assessments(trace_id)
        return [
            (each["span_id"], each["assessment_name"], each["metadata"]["label"], each.get("rationale", ""))
            for each in found
        ]


@pytest.fixture(scope="module", params=[Phoenix, Mlflow])
def server(request, tmp_path_factory):
    with request.param.start(tmp_path_factory.mktemp("server")) as url:
        yield request.param(url)


@pytest.fixture
def backend(server, monkeypatch):
    off = {"OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none", "SPANSCORE_ANNOTATE": server.name}
    for name, value in (server.variables | off).items():
        monkeypatch.setenv(name, value)
    return server


def failures(scores):
    return sorted(name for _, name, label, _ in scores if label == "fail")


async def test_the_library_writes_each_score_once_its_span_is_there(backend, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.url)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "3000")
    seen = set()
    note = spanscore.scorer("note")(lambda step, run: seen.add(run.trace_id))
    spanscore.instrument(scorers=[note])
    await converse(scripted_concierge(), [REQUEST])
    eventually(lambda: seen and "verdict" in failures(backend.scores(*seen)))
    assert spanscore.flush(60)
    scores = backend.scores(*seen)
    assert failures(scores).count("groundedness") == 3  # The booking, the answer and the run.
    assert PHANTOM not in str(scores)


def test_the_gateway_and_the_command_make_no_second_copy(backend):
    spans, trace_id = shop_run(INVENTED, trace=7), f"{7:032x}"
    with gateway(backend.url) as served:
        served.send(spans)
        eventually(lambda: failures(backend.scores(trace_id)) == ["groundedness", "groundedness", "verdict"])
        served.stop()
    before = backend.scores(trace_id)
    Path("spanscore.toml").write_text("capture_content = true")
    result = cli("score", write_chats("spans.json", [request_of(spans)]))
    assert (result.exit_code, result.stderr) == (0, f"Wrote {len(before)} scores to {backend.name}.\n")
    after = backend.scores(trace_id)
    assert sorted(each[:3] for each in after) == sorted(each[:3] for each in before)
    assert ("67.20" in str(before), "67.20" in str(after)) == (False, True)


def test_a_chat_gets_spans_and_then_scores(backend):
    assert f'"score view {backend.name}", "status": "ok"' in cli("doctor", "--json").stdout
    chats = write_chats("chat.jsonl", [chat("U: Price?", ("price", {}, {"usd": 41.5}), f"A: {INVENTED}")])
    assert cli("score", chats, "--endpoint", backend.url, "-o", "out.jsonl").exit_code == 0
    trace_id = json.loads(Path("out.jsonl").read_text())["resourceSpans"][0]["scopeSpans"][0]["spans"][0][
        "traceId"
    ]
    assert failures(backend.scores(trace_id)) == ["groundedness", "groundedness", "verdict"]


async def test_feedback_finds_its_run_from_another_process_and_replaces_an_earlier_verdict(
    backend, monkeypatch
):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.url)
    spanscore.instrument()
    runner = runner_for(agent("a", ["Hello."]))
    (event,) = await say(runner, await new_session(runner), "Hi.")
    trace_id = invocations.trace_of(event.invocation_id)
    spanscore.feedback(True, trace_id=trace_id)
    assert spanscore.flush(60)
    assert backend.feedback(trace_id) == [("HUMAN", "pass")]
    run_python(f"import spanscore; spanscore.feedback(False, invocation_id={event.invocation_id!r})")
    assert backend.feedback(trace_id) == [("HUMAN", "fail")]


LANGFUSE_SCHEMA = """
import json, sys
from langfuse.api import CreateScoreRequest
from langfuse.api.core.serialization import convert_and_respect_annotation_metadata as convert
for body in json.load(sys.stdin):
    fields = convert(object_=body, annotation=CreateScoreRequest, direction="read")
    assert fields.keys() <= CreateScoreRequest.model_fields.keys(), fields
    print(CreateScoreRequest(**fields).name)
"""


async def test_langfuses_client_takes_what_is_sent_to_langfuse(monkeypatch):
    with json_receiver() as langfuse:
        for name, value in {"BASE_URL": langfuse.endpoint, "PUBLIC_KEY": "pk", "SECRET_KEY": "sk"}.items():
            monkeypatch.setenv(f"LANGFUSE_{name}", value)
        with ScoredSpans(annotate=["langfuse"]) as scored:
            await converse(scripted_concierge(), [REQUEST])
            assert values(scored.spans, "verdict") == ["fail"]
    assert {(path, headers["Authorization"]) for path, headers, _ in langfuse.requests} == {
        ("/api/public/scores", "Basic cGs6c2s=")
    }
    sent = [score for _, _, body in langfuse.requests for score in body]
    command = [installed("mlflow/bin/python"), "-c", LANGFUSE_SCHEMA]
    checked = subprocess.run(command, input=json.dumps(sent), capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr
    assert {"verdict", "groundedness", "loop_count"} <= set(checked.stdout.split())
