"""Reads any supported recording, telling the format by its content."""

from __future__ import annotations

import sys
import zlib
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from dataclasses import field as default
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace as with_fields

from spanscore import faults
from spanscore.jsonlike import parse_if_json
from spanscore.record import codec
from spanscore.record.builder import RecordedRun
from spanscore.record.steps import ModelCall
from spanscore.sources.fields import MALFORMED, describe, field, objects
from spanscore.sources.files.adk_events import Agents, read_session
from spanscore.sources.files.chat import attributes_of, is_chat, read_chat
from spanscore.sources.files.documents import read_documents
from spanscore.sources.files.eval_set import eval_cases_in, from_old_form, read_eval_case
from spanscore.sources.files.spool import Spool
from spanscore.sources.messages import are_messages
from spanscore.sources.otlp.decoding import parse_protobuf, read_content_logs, read_otlp
from spanscore.sources.otlp.flat_spans import is_flat_span, read_flat_span
from spanscore.sources.otlp.jaeger import read_jaeger
from spanscore.sources.otlp.langfuse import is_observation, read_langfuse
from spanscore.sources.otlp.recorded_runs import read_recording
from spanscore.sources.otlp.span import Span
from spanscore.sources.otlp.span_runs import read_span_runs

STDIN = "-"
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".gz", ".pb", ".binpb", ".proto", ".otlp"}
_UNKNOWN = (
    "not a known format: OTLP, Jaeger, Tempo, Langfuse, flat spans, ADK sessions, events, eval sets or eval "
    "results, or a chat transcript"
)
_NAME_THE_AGENT = (
    "ADK sessions and eval sets lack the instruction, so a value that is not found fails only where a tool "
    "speaks against it. To check every value, give `score` or `report` the agent with --agent."
)

_ReadAdk = Callable[[dict[str, Any], Agents | None], list[RecordedRun]]


@dataclass
class Recording:
    """Material that is scored together. It can be sent to another process before it is read."""

    place: str
    _read: Callable[[Agents | None], list[list[RecordedRun]]]
    spans: list[Span] = default(default_factory=list)
    own_attributes: dict[str, Any] = default(default_factory=dict)  # Of a chat.

    def read(self, agents: Agents | None = None) -> list[list[RecordedRun]]:
        """Its sessions. `agents` supplies the instructions that ADK's own files lack."""
        return self._read(agents)

    def attributes(self) -> dict[str | None, dict[str | None, Mapping[str, Any]]]:
        """By trace id, what `Run.attributes` holds."""
        if not self.spans:
            return {None: {None: self.own_attributes}}
        traces: dict[str | None, dict[str | None, Any]] = {}
        for span in self.spans:
            own = traces.setdefault(span.trace_id, {None: ChainMap()})
            own[span.span_id] = ChainMap(span.attributes, span.resource)
            own[None].maps.append(span.attributes)
        return traces


def files_in(paths: Sequence[str]) -> list[str]:
    """The paths, each folder replaced by the recordings in it, each file once."""
    files: dict[Path | str, str] = {}
    for given in paths:
        path = Path(given)
        found = (
            sorted(each for each in path.rglob("*") if each.suffix.lower() in _SUFFIXES and each.is_file())
            if given != STDIN and path.is_dir()
            else []
        )
        for each in [str(file) for file in found] or [given]:
            files.setdefault(each if each == STDIN else Path(each).resolve(), each)
    return list(files.values())


class Reader:
    """`on_problem` gets each unreadable part with its file and line, and reading goes on."""

    def __init__(
        self, on_problem: Callable[[str], None], on_progress: Callable[[str, float], None] | None = None
    ) -> None:
        self._on_problem = on_problem
        self._on_progress = on_progress or (lambda stage, share: None)

    def recordings(self, paths: Sequence[str]) -> Iterator[Recording]:
        """Conversations come as they are read. Spans may be spread over files, so they come last."""
        files = files_in(paths)
        with closing(Spool()) as spool:
            for done, file in enumerate(files):
                try:
                    yield from self._in_file(file, spool, partial(self._note_progress, done, len(files)))
                except IsADirectoryError:
                    self._on_problem(
                        f"{file}: the folder has no file that ends in {', '.join(sorted(_SUFFIXES))}"
                    )
                except (OSError, EOFError, zlib.error, UnicodeError) as error:
                    self._on_problem(f"{file}: {getattr(error, 'strerror', None) or error}")
            given = 0
            for place, session_id, spans in spool.sessions():
                yield Recording(place, partial(_read_spans, spans, session_id), spans)
                given += len(spans)
                self._on_progress("Scoring", given / spool.count)

    def _note_progress(self, done: int, total: int, share_of_file: float) -> None:
        self._on_progress("Reading", (done + share_of_file) / total)

    def _in_file(self, file: str, spool: Spool, on_progress: Callable[[float], None]) -> Iterator[Recording]:
        events: list[dict[str, Any]] = []
        name, is_empty = "standard input" if file == STDIN else file, True
        with nullcontext(sys.stdin.buffer) if file == STDIN else Path(file).open("rb") as stream:
            size = Path(file).stat().st_size if file != STDIN and stream.seekable() else 0
            for line, value, problem in read_documents(stream):
                place, is_empty = f"{name}:{line}" if line else name, False
                try:
                    if problem:
                        raise ValueError(problem)
                    yield from self._in_document(value, place, spool, events)
                except MALFORMED as error:
                    self._on_problem(f"{place}: {describe(error)}")
                on_progress(stream.tell() / size if size else 0)
        if is_empty:
            self._on_problem(f"{name}: the file is empty")
        if events:
            yield _from_adk(name, read_session, {"events": events})

    def _in_document(
        self, value: Any, place: str, spool: Spool, events: list[dict[str, Any]]
    ) -> Iterator[Recording]:
        # Some versions of ADK write an eval's result as JSON inside a JSON string.
        value = parse_protobuf(value) if isinstance(value, bytes) else parse_if_json(value)
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            if "query" in value[0]:
                yield _from_adk(
                    place, read_eval_case, from_old_form(value, Path(place.rpartition(":")[0]).name)
                )
            elif "role" in value[0] or are_messages(value):
                yield Recording(place, partial(_read_chat, {"messages": value}))
            else:
                for each in value:
                    try:
                        yield from self._in_document(each, place, spool, events)
                    except MALFORMED as error:
                        self._on_problem(f"{place}: {describe(error)}")
        elif not isinstance(value, dict):
            raise ValueError(_UNKNOWN)
        elif (spans := _spans_in(value)) is not None:
            for span in spans:
                try:
                    spool.add(span, place)
                except MALFORMED as error:
                    self._on_problem(f"{place}: {describe(error)}")
        elif field(value, "resource_logs") is not None:
            for log in read_content_logs(value):
                spool.add_log(log)
        elif is_chat(value):
            yield Recording(place, partial(_read_chat, value), own_attributes=attributes_of(value))
        elif "events" in value:
            yield _from_adk(place, read_session, value)
        elif "author" in value:
            events.append(value)
        elif (cases := eval_cases_in(value)) is not None:
            yield from (_from_adk(place, read_eval_case, case) for case in cases)
        elif "resourceMetrics" not in value:
            raise ValueError(_UNKNOWN)


def _spans_in(document: dict[str, Any]) -> Iterator[Span] | None:
    listed = document.get("data")
    if "observations" in document or is_observation(
        listed[0] if listed and isinstance(listed, list) else document
    ):
        return read_langfuse(document)
    for wrapper in ("trace", "result"):
        if isinstance(document.get(wrapper), dict):
            return _spans_in(document[wrapper])
    if document.keys() & {"resourceSpans", "resource_spans", "batches"}:
        return read_otlp(document)
    if "traceID" in document or (isinstance(document.get("data"), list) and "name" not in document):
        return read_jaeger(document)
    if is_flat_span(document):
        return iter([read_flat_span(document)])
    return map(read_flat_span, objects(document["spans"], "spans")) if "spans" in document else None


def _from_adk(place: str, read: _ReadAdk, document: dict[str, Any]) -> Recording:
    return Recording(place, partial(_read_adk, read, document))


def _read_adk(read: _ReadAdk, document: dict[str, Any], agents: Agents | None) -> list[list[RecordedRun]]:
    runs = read(document, agents)
    replies = [step for run in runs for step in run.steps if isinstance(step, ModelCall)]
    if agents or not replies or any(step.instruction for step in replies):
        return [runs]
    faults.warn_once(_NAME_THE_AGENT)
    return [[replace(run, start=with_fields(run.start, lacks_instruction=True)) for run in runs]]


def _read_chat(document: dict[str, Any], _: Agents | None) -> list[list[RecordedRun]]:
    return [read_chat(document)]


def _read_spans(spans: list[Span], session_id: str | None, _: Agents | None) -> list[list[RecordedRun]]:
    if recorded := [span for span in spans if codec.ATTRIBUTE in span.attributes]:
        return read_recording(recorded)
    return [read_span_runs(spans, session_id)]
