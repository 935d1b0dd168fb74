"""The configs in collector/, on the real Collector, Jaeger and Prometheus."""

import asyncio
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import requests
import yaml
from collectors import CONFIGS, collector, configs, jaeger
from programs import eventually, free_port, program, running
from receiver import grpc_receiver, http_receiver
from support import agent, cli, example, labels, rows, search, values

import spanscore
from spanscore.adk.conversing import converse
from spanscore.demo import PHANTOM, REQUEST, scripted_concierge
from spanscore.testing import call

NEED_CONTRIB = {"overlays/fleet-front.yaml", "overlays/gateway-fleet.yaml", "backends/google-cloud.yaml"}
OVERLAYS = sorted(
    {
        str(path.relative_to(CONFIGS))
        for folder in ("overlays", "backends")
        for path in (CONFIGS / folder).iterdir()
    }
    - NEED_CONTRIB
)


async def berlin_runs(*repaired, **settings):
    spanscore.instrument(service_name="concierge", **settings)
    for each in repaired:
        await converse(scripted_concierge(repaired=each), [REQUEST])
    assert spanscore.flush(60)
    spanscore.uninstrument()


@pytest.mark.parametrize(
    "overlays",
    [[], *([each] for each in OVERLAYS), [each for each in OVERLAYS if each.startswith("overlays")]],
    ids=str,
)
def test_the_collector_validates(overlays):
    variables = {"BACKEND_AUTH": "Basic x"} | (
        {"BACKEND_ENDPOINT": "https://backend.example/otlp"}
        if "grpc" not in str(overlays)
        else {"BACKEND_ENDPOINT": "backend.example:4317"}
    )
    done = subprocess.run(
        [program("otelcol"), "validate", *configs(*overlays)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


async def test_a_search_in_jaeger_finds_the_berlin_trace_with_its_scores(ports):
    with jaeger() as (endpoint, find), collector(ports, "backends/jaeger.yaml", JAEGER_ENDPOINT=endpoint):
        await berlin_runs(False, True, capture_content=True)
        eventually(lambda: find(**{"spanscore.verdict": "pass"}))
        (trace,) = eventually(lambda: find(**{"spanscore.verdict": "fail"}))
    (booking,) = (span for span in trace["spans"] if span["operationName"] == "execute_tool reserve_table")
    assert {tag["key"]: tag["value"] for tag in booking["tags"]}["spanscore.groundedness.label"] == "fail"
    Path("jaeger.json").write_text(json.dumps({"data": [trace]}))
    assert labels(rows("jaeger.json")) == ["pass"] * 4 + ["fail"] * 2


async def test_tail_sampling_keeps_every_failed_run_and_the_archive_keeps_all(ports):
    overlays = "overlays/tail-sampling.yaml", "overlays/strip-content.yaml", "overlays/archive.yaml"
    with (
        http_receiver() as backend,
        collector(ports, *overlays, BACKEND_ENDPOINT=backend.endpoint, TAIL_WAIT="2s", TAIL_KEEP_PERCENT=10),
    ):
        await berlin_runs(*[True] * 20, *[False] * 10, capture_content=True)
        eventually(lambda: values(backend.spans, "verdict").count("fail") == 10)
        eventually(lambda: Path("otelcol-archive/spans.jsonl").read_text().count("spanscore.verdict") == 30)
        eventually(lambda: backend.documents["logs"])
    assert values(backend.spans, "verdict").count("pass") < 12
    assert values(backend.spans, "loop_count.score").count(3) == 10 * 4
    assert not re.findall(f".{{0,120}}{PHANTOM}", str(backend.documents))[:1]
    replay = "replay", "otelcol-archive", "--agent", example("berlin"), "-o", "new.jsonl"
    replayed = await asyncio.to_thread(cli, *replay)
    assert replayed.stderr.endswith("30 runs replayed: 20 worse, 0 mended, 20 diverged.\n")


async def test_a_restart_with_the_backend_down_loses_no_span(ports):
    port = free_port()
    with collector(ports, BACKEND_ENDPOINT=f"http://127.0.0.1:{port}"):
        await berlin_runs(*[False] * 5)
    with http_receiver(port) as backend, collector(ports, BACKEND_ENDPOINT=backend.endpoint):
        eventually(lambda: len({span.span_id for span in backend.spans}) == 5 * 14)
    assert values(backend.spans, "verdict").count("fail") >= 5


async def test_a_grpc_backend(ports):
    with (
        grpc_receiver() as backend,
        collector(
            ports,
            "backends/otlp-grpc.yaml",
            BACKEND_ENDPOINT=backend.endpoint.removeprefix("http://"),
            BACKEND_PLAINTEXT="true",
        ),
    ):
        await berlin_runs(False)
        assert eventually(lambda: values(backend.spans, "verdict")) == ["fail"]


def test_the_alert_rules_fire_and_stay_quiet():
    subprocess.run(
        [program("promtool"), "check", "config", CONFIGS / "prometheus/prometheus.yaml"], check=True
    )
    subprocess.run([program("promtool"), "test", "rules", CONFIGS / "prometheus/rules.test.yaml"], check=True)
    alerts = {
        rule["alert"]
        for rule in yaml.safe_load((CONFIGS / "prometheus/rules.yaml").read_text())["groups"][0]["rules"]
        if "alert" in rule
    }
    cases = [
        case
        for test in yaml.safe_load((CONFIGS / "prometheus/rules.test.yaml").read_text())["tests"]
        for case in test["alert_rule_test"]
    ]
    assert {(case["alertname"], bool(case["exp_alerts"])) for case in cases} == {
        (alert, fires) for alert in alerts for fires in (True, False)
    }


async def test_prometheus_is_quiet_until_the_agent_degrades_and_the_dashboard_has_data(ports, monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "service.version=7")
    port = free_port()
    config = (
        (CONFIGS / "prometheus/prometheus.yaml")
        .read_text()
        .replace("15s", "1s")
        .replace("rules.yaml", str(CONFIGS / "prometheus/rules.yaml"))
    )
    Path("prometheus.yaml").write_text(
        config.replace("collector:8889", f"127.0.0.1:{ports['COLLECTOR_METRICS_PORT']}")
    )
    command = [
        program("prometheus"),
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address=127.0.0.1:{port}",
        "--enable-feature=exemplar-storage",
    ]

    def ask(query, path="query"):
        data = requests.get(f"http://127.0.0.1:{port}/api/v1/{path}", {"query": query}, timeout=10).json()[
            "data"
        ]
        return [each for each in data["result"] if each["value"][1] != "NaN"] if path == "query" else data

    def broken():
        return {"error": "down"}

    async def traffic(count, script):
        for _ in range(count):
            await converse(agent("desk", script, search, broken), ["Berlin"])
        assert spanscore.flush(60)

    look = call("search", city="Berlin")
    with (
        http_receiver() as backend,
        collector(ports, BACKEND_ENDPOINT=backend.endpoint),
        running(command, port),
    ):
        spanscore.instrument(
            service_name="shop", drift_warmup=30, guard=spanscore.Guard(max_repeats=1, shadow=True)
        )
        await traffic(80, [look, "Try Linden Kitchen."])
        eventually(lambda: ask("spanscore_drift == 0") and ask("agent:spanscore_runs:increase5m"))
        assert ask('ALERTS{alertstate="firing"}') == []

        for total in (90, 100):
            await traffic(10, [look, look, call("broken"), "I cannot help with that. Try Green Lotus."])
            eventually(lambda total=total: ask(f"sum(spanscore_runs_total) == {total}"))
        (alert,) = eventually(lambda: ask('ALERTS{alertstate="firing"}'))
        assert (
            alert["metric"].items()
            >= {
                "alertname": "SpanscoreDrift",
                "job": "shop",
                "gen_ai_evaluation_name": "groundedness",
            }.items()
        )

        for panel in json.loads((CONFIGS / "grafana/dashboard.json").read_text())["panels"]:
            for target in panel["targets"]:
                query = re.sub(r"\$(job|agent|model|release)", ".*", re.sub(r"\$__\w+", "5m", target["expr"]))
                assert ask(query), query
        (share,) = ask('spanscore_runs_total{spanscore_verdict="fail"}')
        assert share["metric"].items() >= {"gen_ai_request_model": "scripted", "service_version": "7"}.items()
        traces = {
            each["labels"]["trace_id"]
            for series in ask("spanscore_score_bucket", "query_exemplars")
            for each in series["exemplars"]
        }
        assert traces & {span.trace_id for span in backend.spans}


def test_the_example_workflow_passes_actionlint():
    subprocess.run([program("actionlint"), example("github-workflow.yml")], check=True)


def test_compose_pins_its_images_and_stays_on_loopback():
    for service in yaml.safe_load((CONFIGS / "compose.yaml").read_text())["services"].values():
        assert re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        assert all(
            (CONFIGS / each.split(":")[0]).exists() for each in service.get("volumes", ()) if each[0] == "."
        )
