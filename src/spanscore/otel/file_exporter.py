"""Spans as OTLP JSON Lines in a folder of bounded size, for when there is no endpoint."""

from __future__ import annotations

import base64
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from spanscore import faults
from spanscore.jsonlike import dumps

_FILES_PER_CAP = 10


def otlp_json_line(spans: Sequence[ReadableSpan]) -> bytes:
    document = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for resource in document.get("resourceSpans", ()):
        for scope in resource["scopeSpans"]:
            for span in scope["spans"]:
                for holder in (span, *span.get("links", ())):
                    _ids_to_hex(holder)
    return dumps(document).encode() + b"\n"


def _ids_to_hex(holder: dict[str, Any]) -> None:
    """Protobuf's JSON has bytes in base64. OTLP's has ids in hex."""
    for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
        holder[key] = base64.b64decode(holder[key]).hex()


class FileExporter(SpanExporter):
    """Each process writes its own files. When the folder passes its cap, the oldest go."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._path: Path | None = None
        self._pid = self._written = 0

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        try:
            with self._lock:
                self._write(spans)
        except OSError as error:
            faults.warn(
                f"Cannot write spans to {self._folder}: {error.strerror}. Set output_dir or an OTLP endpoint."
            )
            return SpanExportResult.FAILURE
        return SpanExportResult.SUCCESS

    def _write(self, spans: Sequence[ReadableSpan]) -> None:
        line, file_cap = otlp_json_line(spans), self._max_bytes // _FILES_PER_CAP
        if len(line) > file_cap and len(spans) > 1:
            self._write(spans[: len(spans) // 2])
            self._write(spans[len(spans) // 2 :])
            return
        if (
            self._path is None
            or self._pid != os.getpid()
            or self._written + len(line) > file_cap
            or not self._path.exists()
        ):
            self._path = self._start_file(max(file_cap, len(line)))
        path, self._path = self._path, None
        try:
            with path.open("ab") as file:
                file.write(line)
        except OSError:
            # Half a line would make the file unreadable. If it cannot be taken back, a new file is started.
            os.truncate(path, self._written)
            self._path = path
            raise
        self._path, self._written = path, self._written + len(line)

    def _start_file(self, needed: int) -> Path:
        if not self._folder.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / ".gitignore").write_text("*\n")
        for old in sorted(self._folder.glob("spans-*.jsonl"), reverse=True):
            with suppress(FileNotFoundError):
                needed += old.stat().st_size
                if needed > self._max_bytes:
                    old.unlink()
        self._pid, self._written = os.getpid(), 0
        path = self._folder / f"spans-{time.time_ns()}-{self._pid}.jsonl"
        path.touch(0o600)
        return path
