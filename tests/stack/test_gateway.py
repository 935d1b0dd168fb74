"""The gateway between real agents, the real Collector and the real Jaeger."""

import os
import shutil
import subprocess
from pathlib import Path

import yaml
from collectors import CONFIGS, collector, jaeger
from foreign_spans import request_of, shop_run, span
from gateways import gateway, spans_of
from programs import eventually, free_port, installed, program
from receiver import http_receiver
from requests import post
from support import values

TRUE, INVENTED = "The kettle is $41.50.", "The kettle is $67.20."


def tags_of(trace, name):
    last = max(
        (each for each in trace["spans"] if each["operationName"] == name), key=lambda each: each["startTime"]
    )
    return {tag["key"]: tag["value"] for tag in last["tags"]}


def test_a_typescript_agents_invented_price_fails_in_jaeger_and_its_twin_passes():
    Path("node_modules").symlink_to(installed("typescript/node_modules"))
    shutil.copy(Path(__file__).with_name("shop_agent.mjs"), ".")
    with jaeger("shop") as (endpoint, find), gateway(endpoint) as served:
        variables = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": served.url}
        subprocess.run([program("node"), "shop_agent.mjs"], env=variables, check=True, timeout=120)
        (good,) = eventually(lambda: find(**{"spanscore.verdict": "pass"}))
        (bad,) = eventually(lambda: find(**{"spanscore.verdict": "fail"}))
    answers = [tags_of(trace, "call_llm") for trace in (good, bad)]
    assert [
        (each["gcp.vertex.agent.session_id"], each["spanscore.groundedness.label"]) for each in answers
    ] == [
        ("true-price", "pass"),
        ("invented-price", "fail"),
    ]


def test_the_overlay_scores_first_and_strips_afterwards(ports):
    scored, overlays = free_port(), ("overlays/gateway.yaml", "overlays/strip-content.yaml")
    with (
        http_receiver() as backend,
        gateway(f"http://127.0.0.1:{scored}", SPANSCORE_GATEWAY_TOKEN="sesame") as served,
        collector(
            ports,
            *overlays,
            BACKEND_ENDPOINT=backend.endpoint,
            GATEWAY_ENDPOINT=served.url,
            COLLECTOR_SCORED_PORT=scored,
            SPANSCORE_GATEWAY_TOKEN="sesame",
        ),
    ):
        send(shop_run(INVENTED))
        assert values(spans_of(backend, 1, 5), "verdict") == ["fail"]
        eventually(lambda: backend.documents["logs"])
    assert "67.20" not in str(backend.documents)


def test_the_fleets_overlay_gives_every_span_its_sessions_route(ports):
    """The balancer itself is only in the contrib distribution, so a plain exporter stands in for it."""
    overlay = yaml.safe_load((CONFIGS / "overlays/gateway-fleet.yaml").read_text())
    assert overlay.pop("exporters")["load_balancing"]["routing_attributes"] == ["spanscore.route"]
    overlay["service"]["pipelines"]["traces/gateway"]["exporters"] = ["otlp_http"]
    Path("fleet.yaml").write_text(yaml.safe_dump(overlay))
    inner = span(7, 4, "invoke_agent helper", 8, 9, {"gen_ai.conversation.id": "inner"})
    overlays = "overlays/gateway.yaml", Path("fleet.yaml").absolute()
    variables = {"GATEWAY_GATHER": "3s", "COLLECTOR_SCORED_PORT": free_port()}
    with (
        http_receiver() as backend,
        collector(ports, *overlays, BACKEND_ENDPOINT=backend.endpoint, **variables),
    ):
        for each in [inner, *shop_run(TRUE, session="s"), *shop_run(TRUE, trace=2, session="s")]:
            send([each])
        send([span(1, None, "GET /", 0, 1, trace=3)])
        eventually(lambda: len(backend.spans) == 12)
    assert [each.resource["spanscore.route"] for each in backend.spans] == ["s"] * 11 + [f"{3:032x}"]


def send(spans):
    url = f"{os.environ['OTEL_EXPORTER_OTLP_ENDPOINT']}/v1/traces"
    post(url, json=request_of(spans), timeout=30).raise_for_status()
