"""A real OTLP receiver on loopback, for gRPC and HTTP."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import grpc
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spanscore.sources.otlp.decoding import read_otlp

REQUESTS = {
    "trace": ExportTraceServiceRequest,
    "logs": ExportLogsServiceRequest,
    "metrics": ExportMetricsServiceRequest,
}


class Received:
    def __init__(self):
        self.endpoint = ""
        self.status = 200
        self.answer = b""
        self.refuses = None  # A request with these bytes gets a 400.
        self.headers, self.paths = [], []
        self.documents = {signal: [] for signal in REQUESTS}

    def take(self, path, body):
        signal = next((signal for signal in REQUESTS if signal in path), "trace")
        self.documents[signal].append(MessageToDict(REQUESTS[signal].FromString(body)))
        return self.answer

    @property
    def spans(self):
        return sorted(
            (span for document in self.documents["trace"] for span in read_otlp(document)),
            key=lambda span: span.start_ns,
        )

    def items(self, signal, key):
        resources = [
            each for document in self.documents[signal] for each in document[f"resource{signal.title()}"]
        ]
        return [item for each in resources for scope in each[f"scope{signal.title()}"] for item in scope[key]]


@contextmanager
def http_receiver(port=0):
    received = Received()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
            is_refused = received.refuses and received.refuses in body
            received.headers.append(self.headers)
            received.paths.append(self.path)
            if not is_refused:
                received.take(self.path, body)
            self.send_response(400 if is_refused else received.status)
            self.send_header("Content-Length", str(len(received.answer)))
            self.end_headers()
            self.wfile.write(received.answer)

        def log_message(self, *_):
            pass

    with _serving(Handler, received, port):
        yield received


@contextmanager
def json_receiver():
    """For a score view. A request with the text in `refuses` gets a 404 that repeats it."""
    received = SimpleNamespace(status=200, answer={}, refuses=None, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            received.requests.append((self.path, self.headers, json.loads(body)))
            is_refused = received.refuses and received.refuses in body
            self.send_response(404 if is_refused else received.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(received.refuses if is_refused else received.answer).encode())

        def log_message(self, *_):
            pass

    with _serving(Handler, received):
        yield received


@contextmanager
def _serving(handler, received, port=0):
    with ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        received.endpoint = f"http://127.0.0.1:{server.server_port}"
        try:
            yield
        finally:
            server.shutdown()


@contextmanager
def grpc_receiver():
    received = Received()

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.unary_unary_rpc_method_handler(lambda body, _: received.take(details.method, body))

    server = grpc.server(ThreadPoolExecutor(2), [Handler()])
    received.endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield received
    finally:
        server.stop(None)
