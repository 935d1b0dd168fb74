"""What the gateway does with each of a backend's answers."""

import json

import pytest
from foreign_spans import content_logs, request_of, shop_run
from programs import free_port
from receiver import http_receiver

from spanscore.gateway.backend import Unavailable, backend_for
from spanscore.gateway.decoding import decode
from spanscore.gateway.messages import SERVICES


def request(signal, document):
    return decode(signal, json.dumps(document).encode(), is_json=True).SerializeToString()


SPANS, LOGS = request("traces", request_of(shop_run("poison"))), request("logs", content_logs("Hello."))


@pytest.mark.parametrize("status", [302, 401, 403, 404, 429, 500, 503])
def test_what_can_be_put_right_is_kept(status):
    with http_receiver() as backend, pytest.raises(Unavailable, match=str(status)):
        backend.status = status
        backend_for("traces", backend.endpoint).deliver(SPANS)


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_so_is_what_cannot_be_sent(monkeypatch, protocol):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    with pytest.raises(Unavailable):
        backend_for("traces", f"http://127.0.0.1:{free_port()}").deliver(SPANS)


def test_a_span_that_is_refused_takes_no_other_with_it():
    with http_receiver() as backend:
        backend.refuses = b"poison"
        assert backend_for("traces", backend.endpoint).deliver(SPANS) == 1
    assert len(backend.spans) == 4


def test_logs_are_dropped_for_a_backend_that_has_none():
    with http_receiver() as backend:
        backend.status = 404
        assert backend_for("logs", backend.endpoint).deliver(LOGS) == 4


def test_a_partial_success_is_counted_and_not_sent_again():
    with http_receiver() as backend:
        backend.answer = (
            SERVICES["traces"].response(partial_success={"rejected_spans": 2}).SerializeToString()
        )
        assert backend_for("traces", backend.endpoint).deliver(SPANS) == 2
    assert len(backend.headers) == 1
