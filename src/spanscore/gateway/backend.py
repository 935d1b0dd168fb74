"""Sending OTLP requests on, as the standard `OTEL_EXPORTER_OTLP_*` variables say.

The SDK's exporters take only their own objects and give up after a few tries, so they do not serve here.
"""

from __future__ import annotations

import gzip
from abc import ABC, abstractmethod
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import requests
from opentelemetry.util.re import parse_env_headers

from spanscore import faults
from spanscore.config import ConfigError
from spanscore.gateway.messages import SERVICES, items_in, request_of
from spanscore.otel.exporters import (
    Signal,
    endpoint_of,
    exporter_setting,
    http_url,
    is_switched_off,
    protocol_of,
)
from spanscore.otel.rejections import rejected_in

_TIMEOUT_S = 30
_CERTIFICATES = ("CERTIFICATE", "CLIENT_KEY", "CLIENT_CERTIFICATE")


class Unavailable(Exception):
    """Worth trying again. A wrong credential or address counts too, since it can be put right."""

    def __init__(self, cause: object, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class _Refused(Exception):
    """The backend will never take this request."""


class _NotTaken(Exception):
    """The backend has no such signal."""


class Backend(ABC):
    def __init__(self, signal: Signal) -> None:
        self.signal = signal
        self.headers = dict(parse_env_headers(exporter_setting(signal, "HEADERS"), liberal=True))
        self.compresses = exporter_setting(signal, "COMPRESSION").strip().lower() == "gzip"
        self.certificates = [exporter_setting(signal, name) for name in _CERTIFICATES]
        if missing := next((each for each in self.certificates if each and not Path(each).exists()), None):
            raise ConfigError(
                f"The certificate {missing} in an OTEL_EXPORTER_OTLP_* variable does not exist."
            )

    def deliver(self, request: bytes) -> int:
        """How many items were rejected for good. Raises `Unavailable`."""
        try:
            return rejected_in(self._send(request), self.signal)
        except _NotTaken as cause:
            if self.signal == "traces":
                raise Unavailable(cause) from None
            faults.warn_once(f"The backend takes no {self.signal} ({cause}), so they are dropped.")
            return len(list(items_in(self.signal, SERVICES[self.signal].request.FromString(request))))
        except _Refused as cause:
            # It may be too large, or one item may be at fault.
            items = list(items_in(self.signal, SERVICES[self.signal].request.FromString(request)))
            if len(items) > 1:
                halves = items[: len(items) // 2], items[len(items) // 2 :]
                return sum(self.deliver(request_of(self.signal, half)) for half in halves)
            faults.warn(f"The backend refused some {self.signal} ({cause}), which are dropped.")
            return len(items)

    @abstractmethod
    def _send(self, request: bytes) -> bytes: ...


class _Http(Backend):
    def __init__(self, signal: Signal, url: str) -> None:
        super().__init__(signal)
        authority, key, certificate = self.certificates
        self._url, self._session, self._verify = url, requests.Session(), authority or True
        self._session.cert = (certificate, key) if key else certificate or None
        self._session.headers.update(self.headers | {"Content-Type": "application/x-protobuf"})
        if self.compresses:
            self._session.headers["Content-Encoding"] = "gzip"

    def _send(self, request: bytes) -> bytes:
        body = gzip.compress(request, 1) if self.compresses else request
        try:
            response = self._session.post(
                self._url, body, timeout=_TIMEOUT_S, allow_redirects=False, verify=self._verify
            )
        except OSError as error:
            raise Unavailable(
                type(error).__name__
            ) from None  # Its text has the URL, which may hold a secret.
        status, delay = response.status_code, response.headers.get("Retry-After", "")
        if status in (404, 405, 415, 501):
            raise _NotTaken(status)
        if status in (400, 413, 422):
            raise _Refused(status)
        if status >= 300:
            raise Unavailable(status, float(delay) if delay.isdecimal() else 0)
        return response.content


class _Grpc(Backend):
    def __init__(self, signal: Signal, url: str) -> None:
        super().__init__(signal)
        parts = urlsplit(url)
        compression = grpc.Compression.Gzip if self.compresses else None
        options = [("grpc.max_reconnect_backoff_ms", 5000)]
        if parts.scheme == "https":
            files = (Path(each).read_bytes() if each else None for each in self.certificates)
            channel = grpc.secure_channel(
                parts.netloc, grpc.ssl_channel_credentials(*files), options, compression
            )
        else:
            channel = grpc.insecure_channel(parts.netloc, options, compression)
        self._export: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
            f"/{SERVICES[signal].name}/Export"
        )

    def _send(self, request: bytes) -> bytes:
        try:
            return self._export(request, _TIMEOUT_S, tuple(self.headers.items()))
        except grpc.RpcError as error:
            code, is_large = error.code(), "larger than max" in str(error.details())
            if code is grpc.StatusCode.UNIMPLEMENTED:
                raise _NotTaken(code.name) from None
            if code is grpc.StatusCode.INVALID_ARGUMENT or is_large:
                raise _Refused(code.name) from None
            raise Unavailable(code.name) from None


def address_of(signal: Signal, endpoint: str | None) -> str:
    """Empty for a signal that goes nowhere."""
    return "" if is_switched_off(signal) else endpoint or endpoint_of(signal)


def backend_for(signal: Signal, endpoint: str | None) -> Backend | None:
    if not (url := address_of(signal, endpoint)):
        return None
    if not url.startswith(("http://", "https://")):
        raise ConfigError("The backend's endpoint is a URL that begins with http:// or https://.")
    if protocol_of(signal, url) == "grpc":
        return _Grpc(signal, url)
    return _Http(signal, http_url(signal, endpoint or ""))
