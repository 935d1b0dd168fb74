"""The body of an OTLP request, as its protobuf message."""

from __future__ import annotations

import base64
import gzip
import io
import json
import zlib
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from spanscore.gateway.messages import SERVICES
from spanscore.otel.exporters import Signal
from spanscore.sources.otlp.span import hex_id

_ID_BYTES = {"traceid": 16, "spanid": 8, "parentspanid": 8}


def unpack(body: bytes, max_bytes: int) -> bytes:
    """Stops one byte past the limit. Raises `ValueError`."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(max_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"its gzip is damaged ({error})") from None


def decode(signal: Signal, body: bytes, *, is_json: bool) -> Any:
    """Raises `ValueError`."""
    request = SERVICES[signal].request
    try:
        if not is_json:
            return request.FromString(body)
        document = json.loads(body, object_hook=_for_protobuf)
        if not isinstance(document, dict):
            raise ValueError("it is no JSON object")
        return json_format.ParseDict(document, request(), ignore_unknown_fields=True)
    except (TypeError, RecursionError, DecodeError, json_format.ParseError) as error:
        raise ValueError(error) from None


def _for_protobuf(holder: dict[str, Any]) -> dict[str, Any]:
    """OTLP's JSON has ids in hex, and protobuf's in base64. JavaScript may cut a text inside a character."""
    for key, value in holder.items():
        if isinstance(value, str) and not value.isascii():
            holder[key] = value.encode(errors="replace").decode()
        elif value and (size := _ID_BYTES.get(key.replace("_", "").lower())):
            holder[key] = base64.b64encode(bytes.fromhex(hex_id(value, size))).decode()
    return holder
