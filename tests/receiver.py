"""A real OTLP receiver on loopback, for gRPC and HTTP."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
        self.documents = {signal: [] for signal in REQUESTS}

    def take(self, path, body):
        signal = next(signal for signal in REQUESTS if signal in path)
        self.documents[signal].append(MessageToDict(REQUESTS[signal].FromString(body)))
        return b""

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
            received.take(
                self.path, gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
            )
            self.send_response(received.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        received.endpoint = f"http://127.0.0.1:{server.server_port}"
        try:
            yield received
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
