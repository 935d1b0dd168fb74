"""`spanscore serve` as a process: its protocols, its refusals, and what survives a crash."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import grpc
import pytest
import requests
import trustme
from foreign_spans import request_of, shop_run
from gateways import gateway, spans_of
from programs import eventually, free_port
from receiver import grpc_receiver, http_receiver
from support import cli, values

import spanscore
from spanscore.adk.conversing import converse
from spanscore.demo import REQUEST, scripted_concierge
from spanscore.gateway.decoding import decode
from spanscore.gateway.messages import SERVICES

TRUE, INVENTED = "The kettle is $41.50.", "The kettle is $67.20."
PROTOBUF, JSON = {"Content-Type": "application/x-protobuf"}, {"Content-Type": "application/json"}
GZIP = {"Content-Encoding": "gzip"}


def as_json(trace, answer=INVENTED, **fields):
    return json.dumps(request_of(shop_run(answer, trace=trace, **fields))).encode()


def as_protobuf(trace, **fields):
    return decode("traces", as_json(trace, **fields), is_json=True).SerializeToString()


def export(channel, body, **options):
    try:
        channel.unary_unary(f"/{SERVICES['traces'].name}/Export")(body, timeout=30, **options)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def test_every_protocol_is_taken_and_bad_bodies_are_refused():
    huge = as_protobuf(9, result={"notes": "n" * 200_000})
    with http_receiver() as backend, gateway(backend.endpoint, "--max-body-mb", 0.1) as served:
        assert requests.get(f"{served.url}/healthz", timeout=30).status_code == 200
        for body, headers, status in [
            (as_json(1), JSON, 200),
            (as_protobuf(2), PROTOBUF, 200),
            (gzip.compress(as_json(3)), JSON | GZIP, 200),
            (gzip.compress(as_protobuf(4)), PROTOBUF | GZIP, 200),
            (b"{}", JSON, 200),
            (huge, PROTOBUF, 413),
            (iter([huge]), PROTOBUF, 413),
            (gzip.compress(huge), PROTOBUF | GZIP, 413),
            (gzip.compress(as_protobuf(9))[:-20], PROTOBUF | GZIP, 400),
            (as_protobuf(9)[:-20], PROTOBUF, 400),
            (as_json(9).replace(b'"traceId": "0', b'"traceId": "z'), JSON, 400),
            (as_json(9).replace(b'"spanId"', b'"other"'), JSON, 400),
            (b"[]", JSON, 400),
            (b"[" * 50_000, JSON, 400),
            (b'{"resourceSpans": 7}', JSON, 400),
            (as_json(9), {"Content-Type": "text/plain"}, 415),
            (as_json(9), JSON | {"Content-Encoding": "br"}, 415),
        ]:
            assert served.post(data=body, headers=headers).status_code == status, (headers, status)
        assert "not OTLP traces" in served.post(data=b"{", headers=JSON).json()["message"]
        with grpc.insecure_channel(f"127.0.0.1:{served.grpc_port}") as channel:
            packed = {"compression": grpc.Compression.Gzip}
            assert [export(channel, as_protobuf(5)), export(channel, as_protobuf(6), **packed)] == ["OK"] * 2
            assert export(channel, b"\xff") == "INVALID_ARGUMENT"
            assert export(channel, huge, **packed) == "RESOURCE_EXHAUSTED"
        served.stop()
    assert (len(backend.spans), values(backend.spans, "verdict")) == (30, ["fail"] * 6)


def test_a_token_and_tls_guard_both_ports_and_the_backend_gets_its_own_headers():
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("own.pem")
    tls = "--tls-cert", "own.pem", "--tls-key", "own.pem"
    variables = {
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Basic%20x",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    }
    with (
        http_receiver() as backend,
        gateway(backend.endpoint, *tls, SPANSCORE_GATEWAY_TOKEN="sesame", **variables) as served,
        grpc.secure_channel(
            f"127.0.0.1:{served.grpc_port}", grpc.ssl_channel_credentials(authority.cert_pem.bytes())
        ) as channel,
    ):
        for trace, token, status, code in [(1, "wrong", 401, "UNAUTHENTICATED"), (3, "sesame", 200, "OK")]:
            url, headers = (
                f"https://127.0.0.1:{served.http_port}/v1/traces",
                {"authorization": f"Bearer {token}"},
            )
            answer = requests.post(url, as_json(trace), headers=JSON | headers, verify="ca.pem", timeout=30)
            assert answer.status_code == status
            assert export(channel, as_protobuf(trace + 1), metadata=tuple(headers.items())) == code
        served.stop()
    assert {int(span.trace_id, 16) for span in backend.spans} == {3, 4}
    assert {headers["Authorization"] for headers in backend.headers} == {"Basic x"}


def test_nothing_acknowledged_is_lost_to_a_kill_a_backend_that_is_down_or_a_full_store():
    port = free_port()
    endpoint, taken = f"http://127.0.0.1:{port}", 0
    with gateway(endpoint, "--max-disk-mb", 0.3) as served:
        while (answer := served.post(data=as_json(taken + 1), headers=JSON)).ok:
            taken += 1
        assert (answer.status_code, int(answer.headers["Retry-After"]) > 0) == (503, True)
    with gateway(endpoint) as served, http_receiver(port) as backend:
        backend.status = 503
        eventually(lambda: backend.documents["trace"])
        backend.status = 200
        served.send(shop_run(INVENTED, trace=taken + 1))
        spans_of(backend, taken + 1, 5)
        served.stop()
    roots = {span.span_id: span for span in backend.spans if span.name == "invocation"}
    assert values(roots.values(), "verdict") == ["fail"] * (taken + 1)
    assert len({span.span_id for span in backend.spans}) == 5 * (taken + 1)


async def test_a_recording_agent_gets_scores_metrics_and_events_through_grpc(monkeypatch):
    with (
        grpc_receiver() as backend,
        gateway(
            None,
            "--jobs",
            2,
            OTEL_EXPORTER_OTLP_ENDPOINT=backend.endpoint,
            OTEL_EXPORTER_OTLP_PROTOCOL="grpc",
        ) as served,
    ):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", served.url)
        spanscore.instrument(service_name="concierge", record_only=True)
        for repaired in (False, True):
            await converse(scripted_concierge(repaired=repaired), [REQUEST])
        spanscore.uninstrument()
        served.stop()
    assert values(backend.spans, "verdict") == ["fail", "pass"]
    runs = [each for each in backend.items("metrics", "metrics") if each["name"] == "spanscore.runs"]
    assert sum(int(point["asInt"]) for each in runs for point in each["sum"]["dataPoints"]) == 2
    events = [each for each in backend.items("logs", "logRecords") if "evaluation" in each["eventName"]]
    assert len(events) == sum(key.endswith(".label") for span in backend.spans for key in span.attributes)


def test_drift_raises_its_alarm():
    with http_receiver() as backend, gateway(backend.endpoint, SPANSCORE_DRIFT_WARMUP=30) as served:
        served.send([each for trace in range(1, 31) for each in shop_run(TRUE, trace=trace)])
        spans_of(backend, 30, 5)
        served.send([each for trace in range(31, 91) for each in shop_run(INVENTED, trace=trace)])
        served.stop()
    assert "groundedness of shop has got worse." in str(backend.documents["logs"])
    (gauge,) = (each for each in backend.items("metrics", "metrics") if each["name"] == "spanscore.drift")
    assert "1" in [point["asInt"] for point in gauge["gauge"]["dataPoints"]]


def test_a_run_that_kills_its_worker_goes_out_unscored_and_the_rest_are_scored():
    Path("deadly.py").write_text(
        "import os, spanscore\n"
        "@spanscore.scorer('deadly')\n"
        "def deadly(step, run):\n"
        "    return os._exit(1) if '67' in step.text else 1\n"
    )
    with http_receiver() as backend, gateway(backend.endpoint, "--scorer", "deadly:deadly") as served:
        served.send([*shop_run(INVENTED), *shop_run(TRUE, trace=2)])
        assert values(spans_of(backend, 1, 5), "verdict") == ["unscored"]
        assert values(spans_of(backend, 2, 5), "verdict") == ["pass"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Give --endpoint"),
        (["--endpoint", "backend:9"], "begins with http"),
        (["--endpoint", "http://localhost:4318"], "own port"),
        (["--endpoint", "http://127.0.0.1:9", "--data-dir", "later"], "has version 2"),
        (["--endpoint", "http://127.0.0.1:9", "--data-dir", "later/gateway.sqlite"], "Cannot use"),
        (["--endpoint", "http://127.0.0.1:9", "--tls-key", "later/gateway.sqlite"], "Give both"),
        (["--endpoint", "http://127.0.0.1:9", "--scorer", "none:such", "--jobs", 1], "Cannot load none:such"),
    ],
)
def test_a_wrong_start_names_its_cause(options, cause):
    Path("later").mkdir()
    with closing(sqlite3.connect("later/gateway.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    result = cli("serve", *options)
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


def test_a_folder_or_a_port_in_use_is_refused():
    with gateway("http://127.0.0.1:9") as served:
        ports = "--http-port", served.http_port, "--grpc-port", free_port(), "--jobs", 1
        assert (
            "Another gateway" in cli("serve", "--endpoint", "http://127.0.0.1:9", "--data-dir", "data").stderr
        )
        assert f"port {served.http_port}" in cli("serve", "--endpoint", "http://127.0.0.1:9", *ports).stderr
