"""OTLP over HTTP and gRPC."""

from __future__ import annotations

import asyncio
import hmac
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from aiohttp import web
from google.protobuf import json_format
from google.rpc.status_pb2 import Status

from spanscore.config import ConfigError
from spanscore.gateway.decoding import decode, unpack
from spanscore.gateway.messages import SERVICES
from spanscore.gateway.store import Full
from spanscore.otel.exporters import Signal

Accept = Callable[[Signal, Any], Awaitable[None]]

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_RETRY_AFTER_S = 2
_GRPC_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    415: grpc.StatusCode.INVALID_ARGUMENT,
    503: grpc.StatusCode.UNAVAILABLE,
}


@dataclass(frozen=True)
class Listening:
    host: str
    http_port: int
    grpc_port: int
    max_body_bytes: int
    token: str | None = None
    tls: tuple[Path, Path] | None = None  # The certificate and its key.


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class Receivers:
    """`accept` returns once a request is on disk. It raises `ValueError` for a wrong one, and `Full`."""

    def __init__(self, listening: Listening, accept: Accept) -> None:
        self._listening, self._accept = listening, accept
        limit = listening.max_body_bytes
        self._too_large = f"A body may have {limit:,} bytes, packed or unpacked. Send smaller batches."
        # aiohttp takes a gzip stream that was cut short for a whole one, so bodies are unpacked here.
        application = web.Application(client_max_size=limit, handler_args={"auto_decompress": False})
        application.router.add_get("/healthz", self._on_health)
        self._grpc = grpc.aio.server(
            options=[("grpc.max_receive_message_length", limit), ("grpc.so_reuseport", 0)]
        )
        for signal, service in SERVICES.items():
            application.router.add_post(f"/v1/{signal}", partial(self._on_http, signal))
            export: Any = grpc.unary_unary_rpc_method_handler(partial(self._on_grpc, signal))
            self._grpc.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service.name, {"Export": export})]
            )
        self._http = web.AppRunner(application, access_log=None, shutdown_timeout=2)
        self._decoding = asyncio.Semaphore(2)  # Bounds the memory of unpacked bodies.

    async def start(self) -> None:
        """gRPC comes first, so that `/healthz` speaks for both."""
        listening, context = self._listening, self._tls_context()
        host, port = listening.host, listening.grpc_port
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            if listening.tls:
                certificate, key = (path.read_bytes() for path in listening.tls)
                self._grpc.add_secure_port(address, grpc.ssl_server_credentials([(key, certificate)]))
            else:
                self._grpc.add_insecure_port(address)
            await self._grpc.start()
            await self._http.setup()
            await web.TCPSite(self._http, host, port := listening.http_port, ssl_context=context).start()
        except (OSError, RuntimeError):
            raise ConfigError(f"Cannot listen on port {port} of {host}. Is it in use?") from None

    def _tls_context(self) -> ssl.SSLContext | None:
        if self._listening.tls is None:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(*self._listening.tls, password="")
        except OSError:
            raise ConfigError("--tls-cert and --tls-key must be a certificate and its key, in PEM.") from None
        return context

    async def stop(self) -> None:
        await asyncio.gather(self._grpc.stop(2), self._http.cleanup())

    async def _on_health(self, _: web.Request) -> web.Response:
        return web.Response(text="spanscore gateway ok\n")

    async def _on_http(self, signal: Signal, request: web.Request) -> web.Response:
        is_json = request.content_type == _JSON
        try:
            self._authorise(request.headers.get("Authorization", ""))
            encoding = request.headers.get("Content-Encoding", "").lower()
            if request.content_type not in (_JSON, _PROTOBUF) or encoding not in ("", "identity", "gzip"):
                raise _Refusal(415, f"A body is {_PROTOBUF} or {_JSON}, plain or with gzip.")
            body = await self._body_of(request)
            await self._take(signal, body, is_json=is_json, is_packed=encoding == "gzip")
            status, answer = 200, SERVICES[signal].response()
        except _Refusal as refusal:
            status = refusal.status
            answer = Status(code=_GRPC_CODES[status].value[0], message=refusal.message)
        return web.Response(
            status=status,
            body=json_format.MessageToJson(answer).encode() if is_json else answer.SerializeToString(),
            content_type=_JSON if is_json else _PROTOBUF,
            headers={503: {"Retry-After": str(_RETRY_AFTER_S)}, 401: {"WWW-Authenticate": "Bearer"}}.get(
                status
            ),
        )

    async def _body_of(self, request: web.Request) -> bytes:
        if (request.content_length or 0) > self._listening.max_body_bytes:
            raise _Refusal(413, self._too_large)
        try:
            return await request.read()
        except web.HTTPRequestEntityTooLarge:
            raise _Refusal(413, self._too_large) from None
        except (ConnectionError, web.RequestPayloadError):
            raise _Refusal(400, "The body did not arrive whole.") from None

    async def _on_grpc(self, signal: Signal, body: bytes, context: Any) -> bytes:
        try:
            self._authorise(dict(context.invocation_metadata()).get("authorization", ""))
            await self._take(signal, body)
        except _Refusal as refusal:
            await context.abort(_GRPC_CODES[refusal.status], refusal.message)
        return b""

    def _authorise(self, header: str) -> None:
        token, (scheme, _, given) = self._listening.token, header.partition(" ")
        if token and not hmac.compare_digest(
            f"{scheme.lower()} {given.strip()}".encode(errors="replace"), f"bearer {token}".encode()
        ):
            raise _Refusal(401, "The header Authorization must be Bearer and the gateway's token.")

    async def _take(
        self, signal: Signal, body: bytes, *, is_json: bool = False, is_packed: bool = False
    ) -> None:
        try:
            async with self._decoding:
                request = await asyncio.to_thread(self._decoded, signal, body, is_json, is_packed)
                await self._accept(signal, request)
        except Full:
            raise _Refusal(503, "The gateway's store is full. Try again.") from None
        except ValueError as error:
            raise _Refusal(400, f"The body is not OTLP {signal}: {str(error)!a:.300}") from None

    def _decoded(self, signal: Signal, body: bytes, is_json: bool, is_packed: bool) -> Any:
        body = unpack(body, self._listening.max_body_bytes) if is_packed else body
        if len(body) > self._listening.max_body_bytes:
            raise _Refusal(413, self._too_large)
        return decode(signal, body, is_json=is_json)
