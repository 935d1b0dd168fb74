"""Where commands write: files that appear whole or not at all, and OTLP endpoints."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult

from spanscore.cli.common import BadInput, note
from spanscore.config import Settings
from spanscore.otel.exporters import endpoint_of, otlp_exporter
from spanscore.otel.file_exporter import FileExporter, otlp_json_line
from spanscore.sources.files.reading import STDIN, files_in

Send = Callable[[Sequence[ReadableSpan]], None]
_SPANS_AT_ONCE = 64


def refuse_input_as_output(target: str, inputs: Sequence[str]) -> None:
    path = Path(target)
    if path.exists():
        read = [
            os.fstat(0) if file == STDIN else Path(file).stat()
            for file in files_in(inputs)
            if file == STDIN or Path(file).exists()
        ]
        if any(os.path.samestat(path.stat(), each) for each in read):
            raise BadInput(f"{target} is also an input. Give the output another name.")
        if not path.is_file():
            raise BadInput(f"Cannot write {target}: it is not a regular file.")


@contextmanager
def atomic_file(target: str | Path, inputs: Sequence[str]) -> Iterator[IO[bytes]]:
    refuse_input_as_output(str(target), inputs)
    path = Path(target).resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BadInput(f"Cannot write {target}: {error.strerror}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def span_destinations(
    stack: ExitStack, output: str | None, endpoint: str | None, inputs: Sequence[str]
) -> list[Send]:
    destinations: list[Send] = []
    if output:
        file = stack.enter_context(atomic_file(output, inputs))
        destinations.append(lambda spans: file.writelines(map(otlp_json_line, _batches(spans))))
    if endpoint:
        if not endpoint.startswith(("http://", "https://")):
            raise BadInput(f"--endpoint is a URL such as http://localhost:4318, not {endpoint}.")
        exporter = otlp_exporter("traces", endpoint)
        stack.callback(exporter.shutdown)

        def send(spans: Sequence[ReadableSpan]) -> None:
            if any(exporter.export(batch) is not SpanExportResult.SUCCESS for batch in _batches(spans)):
                raise BadInput(f"{endpoint} did not accept the spans.")

        destinations.append(send)
    return destinations


def default_destination(stack: ExitStack, settings: Settings) -> list[Send]:
    """Where `instrument()` would send spans. Files go beside production's, never among them."""
    if endpoint := endpoint_of("traces"):
        return span_destinations(stack, None, endpoint, [])
    folder = Path(f"{Path(settings.output_dir).resolve()}-replays")
    exporter = FileExporter(folder, int(settings.output_max_mb * 1_000_000))
    note(f"The new spans go to {folder}. Use --output or --endpoint to send them elsewhere.")

    def write(spans: Sequence[ReadableSpan]) -> None:
        exporter.export(spans)

    return [write]


def _batches(spans: Sequence[ReadableSpan]) -> Iterator[list[ReadableSpan]]:
    remaining = iter(spans)
    while batch := list(islice(remaining, _SPANS_AT_ONCE)):
        yield batch
