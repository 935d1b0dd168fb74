"""A real `spanscore serve` on loopback, and ways to send to it."""

import sys
from contextlib import contextmanager
from dataclasses import dataclass
from subprocess import Popen

import requests
from foreign_spans import request_of
from programs import eventually, free_port, running


@dataclass
class Gateway:
    process: Popen
    http_port: int
    grpc_port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.http_port}"

    def post(self, signal="traces", **request):
        return requests.post(f"{self.url}/v1/{signal}", timeout=30, **request)

    def send(self, spans, **fields):
        self.post(json=request_of(spans, **fields)).raise_for_status()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0


@contextmanager
def gateway(endpoint, *options, **variables):
    ports = free_port(), free_port()
    command = [sys.executable, "-m", "spanscore", "serve", "--data-dir", "data", "--jobs", 1]
    command += ["--http-port", ports[0], "--grpc-port", ports[1], *options]
    with running(
        [*command, *(["--endpoint", endpoint] if endpoint else [])], ports[0], **variables
    ) as process:
        yield Gateway(process, *ports)


def spans_of(backend, trace, count):
    """Those of one trace, once that many have come."""

    def arrived():
        spans = [span for span in backend.spans if int(span.trace_id, 16) == trace]
        return spans if len({span.span_id for span in spans}) >= count else None

    return eventually(arrived)
