"""The gateway's rate, labels, memory and losses: python benchmarks/gateway.py [rate] [memory] [kills]"""

import asyncio
import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import requests
import workloads
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from spanscore.gateway.decoding import decode
from spanscore.otel.file_exporter import otlp_json_line
from spanscore.testing import ScoredSpans

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from foreign_spans import request_of, shop_run
from programs import eventually, free_port

SPANSCORE = [sys.executable, "-m", "spanscore"]


def labels_of(attributes):
    return {
        key: value for key, value in attributes.items() if re.fullmatch(r"spanscore.(verdict|.*label)", key)
    }


@contextmanager
def backend():
    """Keeps the labels of each span that it gets, a list for each span."""
    spans = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(size := int(self.headers["Content-Length"]))
            is_traces = self.path == "/v1/traces" and len(body) == size
            for resource in TracesData.FromString(body).resource_spans if is_traces else ():
                for span in (span for scope in resource.scope_spans for span in scope.spans):
                    labels = labels_of({each.key: each.value.string_value for each in span.attributes})
                    spans.setdefault((span.trace_id.hex(), span.span_id.hex()), []).append(labels)
            with suppress(ConnectionError):
                self.send_response(200)
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", spans
        server.shutdown()


class Gateway:
    def __init__(self, endpoint, folder, *options):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self._command = [*SPANSCORE, "serve", f"--endpoint={endpoint}", f"--data-dir={folder}/data", *options]
        self._command += [f"--http-port={port}", f"--grpc-port={free_port()}"]

    def __enter__(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        eventually(lambda: requests.get(f"{self.url}/healthz", timeout=30).ok)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def send(self, body, kind="x-protobuf"):
        """Until it is acknowledged, as an OTLP sender does."""
        headers = {"Content-Type": f"application/{kind}", "Content-Encoding": "gzip"}
        eventually(lambda: requests.post(f"{self.url}/v1/traces", body, headers=headers, timeout=60).ok)


def copies(workload, count):
    """Recorded sessions as OTLP JSON, and the labels that each span gets in process."""

    async def play(**settings):
        with ScoredSpans(**settings) as scored:
            async for _ in workload("SESSION"):
                pass
            return scored.spans

    own, recorded = asyncio.run(play()), asyncio.run(play(record_only=True))
    line, lines, labels = otlp_json_line(recorded), [], {}
    for number in range(count):
        renamed = re.sub(rb'("traceId":"|key\\":\\")\w{8}', rb"\g<1>%08x" % number, line)
        lines.append(renamed.replace(b"SESSION", b"s%d" % number))
        for span, twin in zip(recorded, own, strict=True):
            key = f"{number:08x}{f'{span.context.trace_id:032x}'[8:]}", f"{span.context.span_id:016x}"
            labels[key] = labels_of(twin.attributes)
    return lines, labels


def shop_lines(count):
    runs = (shop_run(f"The kettle is ${41.5 + trace % 2:.2f}.", trace=trace) for trace in range(1, count + 1))
    return [json.dumps(request_of(spans)).encode() + b"\n" for spans in runs]


def bodies(lines, per_request):
    messages = [decode("traces", line, is_json=True).SerializeToString() for line in lines]
    return [
        gzip.compress(b"".join(messages[at : at + per_request])) for at in range(0, len(lines), per_request)
    ]


def rate():
    """Both read the same spans and send them to the same backend, and both include their start."""
    for name, (lines, labels), per_request in (
        ("Berlin runs", copies(workloads.berlin, 1500), 20),
        (
            "sessions of 5 turns with 20 KB results",
            copies(lambda name: workloads.long_session(name, 5), 300),
            5,
        ),
        ("TypeScript-shaped runs", (shop_lines(5000), None), 100),
    ):
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "spans.jsonl")).write_bytes(b"".join(lines))
            with backend() as (endpoint, by_command):
                started = time.perf_counter()
                command = [
                    *SPANSCORE,
                    "score",
                    file,
                    f"--endpoint={endpoint}",
                    f"--jobs={psutil.cpu_count()}",
                ]
                subprocess.run(command, check=True, capture_output=True)
                base = time.perf_counter() - started
            packed, started = bodies(lines, per_request), time.perf_counter()
            with backend() as (endpoint, spans), Gateway(endpoint, folder) as gateway:
                for body in packed:
                    gateway.send(body)
                eventually(lambda: len(spans) == len(by_command), 900)
                own = time.perf_counter() - started
        expected = labels or {key: each[0] for key, each in by_command.items()}
        differing = sum(spans[key] != [wanted] for key, wanted in expected.items())
        print(
            f"{len(lines)} {name}: score {len(spans) / base:.0f} spans/s, serve {len(spans) / own:.0f} "
            f"({base / own:.0%}); {differing} of {len(spans)} spans have other labels",
            flush=True,
        )


def memory(sessions=10_000):
    """Each session has had one turn, and a second is under way."""
    first = (shop_run("It is $41.50.", trace=at, session=f"s{at}") for at in range(1, sessions + 1))
    second = (shop_run("So.", trace=sessions + at, session=f"s{at}")[:2] for at in range(1, sessions + 1))
    packed = bodies([json.dumps(request_of(spans)).encode() for spans in (*first, *second)], 100)
    with tempfile.TemporaryDirectory() as folder, backend() as (endpoint, spans):
        with Gateway(endpoint, folder, "--wait=600") as gateway:
            (sender := threading.Thread(target=lambda: list(map(gateway.send, packed)))).start()
            server, peak = psutil.Process(gateway.process.pid), 0
            while sender.is_alive() or len(spans) < 5 * sessions:
                peak = max(peak, sum(each.memory_info().rss for each in (server, *server.children())))
                time.sleep(0.2)
        disk = sum(each.stat().st_size for each in Path(folder, "data").iterdir())
    print(f"{sessions} open sessions: {peak / 1e6:.0f} MB in all processes, {disk / 1e6:.0f} MB on disk")


def kills(count=20):
    (lines, labels), rng = copies(workloads.berlin, 2000), random.Random(0)
    # Runs are split over requests, so that a kill also meets some that are half there.
    messages = [decode("traces", line, is_json=True) for line in lines]
    singles = [
        TracesData(resource_spans=[{"scope_spans": [{"spans": [span]}]}]).SerializeToString()
        for message in messages
        for scope in message.resource_spans[0].scope_spans
        for span in scope.spans
    ]
    packed = [gzip.compress(b"".join(singles[at : at + 25])) for at in range(0, len(singles), 25)]
    with tempfile.TemporaryDirectory() as folder, backend() as (endpoint, spans):
        gateway = Gateway(endpoint, folder)
        threading.Thread(target=lambda: [(gateway.send(each), time.sleep(0.04)) for each in packed]).start()
        for _ in range(count):
            with gateway:
                time.sleep(rng.uniform(0.1, 3))
        done = len(spans)
        with gateway, suppress(AssertionError):
            eventually(lambda: len(spans) == len(labels), 300)
    wrong = sum(any(each != labels[key] for each in got) for key, got in spans.items())
    print(
        f"{count} kills, the last with {done} of {len(labels)} spans out: {len(labels) - len(spans)} lost, "
        f"{wrong} with other labels, {sum(len(each) > 1 for each in spans.values())} sent twice"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for measure in (rate, memory, kills):
        if measure.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            measure()
