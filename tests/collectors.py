"""The real Collector and Jaeger, on loopback."""

import json
from contextlib import contextmanager

import requests
from programs import free_port, program, running
from support import ROOT

CONFIGS = ROOT / "collector"


def configs(*overlays):
    return [f"--config={CONFIGS / name}" for name in ("base.yaml", *overlays)]


def collector(ports, *overlays, **variables):
    return running(
        [program("otelcol"), *configs(*overlays)], ports["COLLECTOR_HTTP_PORT"], **ports, **variables
    )


@contextmanager
def jaeger(service="concierge"):
    otlp, query = free_port(), free_port()

    def find(**tags):
        asked = {"service": service, "tags": json.dumps(tags), "limit": 500}
        return requests.get(f"http://127.0.0.1:{query}/api/traces", asked, timeout=10).json()["data"] or []

    command = [program("jaeger"), f"--config={ROOT / 'tests/stack/jaeger.yaml'}"]
    with running(
        command,
        query,
        OTLP_PORT=otlp,
        QUERY_PORT=query,
        QUERY_GRPC_PORT=free_port(),
        OTEL_TRACES_SAMPLER="always_off",
    ):
        yield f"http://127.0.0.1:{otlp}", find
