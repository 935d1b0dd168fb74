"""The recording: a run's steps as JSON records, one for each span.

A record is `{"v": 1, "run": {...}, "steps": [...]}`. A large value is written once a session, as
`{"#": hash, "=": value}`, and after that as `{"#": hash}`. The span of a voice connection has a record for
each turn, one to a line.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from spanscore.jsonlike import CUT, Json, dumps
from spanscore.record.builder import Draft, RunBuilder
from spanscore.record.steps import KINDS, TYPES, BaseStep, RunId, RunStart, SpanRef

ATTRIBUTE = "spanscore.record"
VERSION = 1
MISSING_START = "The span that holds the user's message is missing from the recording."

Record = dict[str, Any]

_IDENTITY = ("kind", "name", "agent", "started", "finished", "branch")
_STRUCTURE = (
    *("stopped", "call_id", "skips_summary", "calls_tools", "shape", "max_iterations", "escalated"),
    *("routes", "target", "guard_action", "guard_rule", "time_ns"),
    *("finish_reason", "has_media", "paused", "saw_end"),
    *("has_gaps", "is_unread", "is_spoken", "is_remote", "confirmation", "template"),
)
_CONTENT = (
    *("args", "result", "error", "instruction", "tools", "output_schema", "text", "sources", "queries"),
    *("descriptions", "route", "own_text"),
)
_RUN_CONTENT = ("user_message", "responses")
_TEXT_LISTS = ("context", "injected")
_STATES = ("state", "state_delta", "state_before")
_RUN_FLAGS = ("is_windowed", "is_rewound", "is_spoken")
_SHARE_FROM_CHARS = 120
_KEY_AT_START = re.compile(r'\{"v":1,"run":\{"key":"(\w+)"')


class Encoder:
    """Writes the records of one session. `written` holds the hashes of the values that it has written."""

    def __init__(self, redact: Callable[[Any], Any]) -> None:
        self._redact = redact
        self.written: set[str] = set()

    def encode(
        self, run: RunStart, steps: Sequence[BaseStep], *, with_start: bool, has_span: bool = True
    ) -> str:
        """One record. Of the session's app, user and id, only a hash and the id are written."""
        header: dict[str, Any] = {
            "key": _digest(dumps(run.run.session)),
            "id": run.run.id,
            "session": run.session_id,
            "turn": run.turn,
        }
        if with_start:
            header |= {
                "has_gaps": run.has_gaps,
                "user_message": self._share(run.user_message),
                "responses": self._share(run.responses.value),
                "state": self._share_each(run.state),
            }
            header |= {name: True for name in _RUN_FLAGS if getattr(run, name)}
            header |= {"release": run.release} if run.release else {}
        if steps[-1].parent is None:
            header["steps"] = steps[-1].finished // 2
        written = [self._step(step) for step in steps]
        written[-1] |= {} if has_span else {"span": None}
        return dumps({"v": VERSION, "run": header, "steps": written})

    def _step(self, step: BaseStep) -> dict[str, Any]:
        fields = {
            name: value
            for name in (*_IDENTITY, *_STRUCTURE)
            if (value := getattr(step, name, None)) not in (None, False)
        }
        for name in _CONTENT:
            value = getattr(step, name, None)
            value = value.value if isinstance(value, Json) else list(value) if type(value) is tuple else value
            if value or (name == "result" and value is not None):
                fields[name] = self._share(value)
        fields |= {
            name: other.started for name in ("parent", "issued_by") if (other := getattr(step, name, None))
        }
        for name in _TEXT_LISTS:
            if texts := getattr(step, name, ()):
                fields[name] = [self._share(text) for text in texts]
        for name in _STATES:
            if state := getattr(step, name, None):
                fields[name] = self._share_each(state)
        return fields

    def _share_each(self, values: Mapping[str, Json]) -> dict[str, Any]:
        return {self._redact(key): self._share(each.value) for key, each in values.items()}

    def _share(self, value: Any) -> Any:
        value = self._redact(value)
        text = dumps(value)
        if len(text) < _SHARE_FROM_CHARS and not _is_reference(value):
            return value
        digest = _digest(text)
        if digest in self.written:
            return {"#": digest}
        self.written.add(digest)
        return {"#": digest, "=": value}


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and "#" in value


def parse(text: Any, span_id: str) -> list[Record]:
    """Raises `ValueError` for a record that is damaged or of a later version."""
    return [_parse_line(line, span_id) for line in re.split(r'\n(?=\{"v":)', str(text))]


def _parse_line(text: str, span_id: str) -> Record:
    try:
        record: Record = json.loads(text)
        version = record["v"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError(
            f"{ATTRIBUTE} of span {span_id} is damaged, perhaps by a limit on attribute length"
        ) from None
    if version != VERSION:
        raise ValueError(
            f"{ATTRIBUTE} has version {version!r:.20}, and this spanscore reads {VERSION}; upgrade it"
        )
    return record


def session_key(text: Any, span_id: str) -> str:
    """What ties a record to the others of its session, found without parsing all of it."""
    start = _KEY_AT_START.match(str(text))
    return start[1] if start and text.endswith("}]}") else str(parse(text, span_id)[0]["run"]["key"])


def shared_values(records: Sequence[Record]) -> dict[str, Any]:
    """The large values of a session's records, by hash."""
    return {value["#"]: value["="] for record in records for value in _references(record) if "=" in value}


def _references(record: Record) -> Iterator[dict[str, Any]]:
    for holder in (record["run"], *record["steps"]):
        nested = [value for name in _STATES for value in holder.get(name, {}).values()]
        nested += [text for name in _TEXT_LISTS for text in holder.get(name, ())]
        direct = [value for key, value in holder.items() if key not in _STATES]
        yield from filter(_is_reference, (*direct, *nested))


def redacted(text: str, redact: Callable[[Any], Any]) -> str:
    """The records of a span, as an `Encoder` with this hook would have written them."""

    def clean(value: Any) -> Any:
        if _is_reference(value):
            return value | {"=": redact(value["="])} if "=" in value else value
        return redact(value)

    records = parse(text, "")
    for holder in (each for record in records for each in (record["run"], *record["steps"])):
        holder |= {name: clean(holder[name]) for name in holder.keys() & {*_CONTENT, *_RUN_CONTENT}}
        holder |= {name: list(map(clean, holder[name])) for name in holder.keys() & _TEXT_LISTS}
        for name in holder.keys() & _STATES:
            holder[name] = {redact(key): clean(value) for key, value in holder[name].items()}
    return "\n".join(map(dumps, records))


class Decoder:
    """Reads one run. A step or a shared value that is missing gives the run `has_gaps`."""

    def __init__(self, shared: dict[str, Any]) -> None:
        self._shared = shared
        self._has_gaps = False

    def decode(self, records: Sequence[tuple[SpanRef, Record]]) -> RunBuilder:
        header = {key: value for _, record in records for key, value in record["run"].items()}
        run = RunBuilder(
            RunId((header["key"],), header["id"]),
            session_id=header["session"],
            trace_id=records[0][0].trace_id,
            release=header.get("release"),
            turn=header["turn"],
            user_message=self._value(header.get("user_message", ""), CUT),
            responses=self._value(header.get("responses", []), [CUT]),
            state=self._each_value(header.get("state", {})),
            unscorable=None if "user_message" in header else MISSING_START,
            **{name: bool(header.get(name)) for name in _RUN_FLAGS},
        )
        # A record's last step is that of its span, unless it says otherwise. Any before it had no span.
        written = {
            fields["started"]: fields
            | {"span": span if fields is record["steps"][-1] and "span" not in fields else None}
            for span, record in records
            for fields in record["steps"]
        }
        last = max(fields["finished"] for fields in written.values())
        root = {"kind": "workflow", "name": "run", "started": 1, "finished": last + 1}
        drafts: dict[int, Draft] = {}
        for started, fields in sorted(({1: root} | written).items()):
            draft = self._draft(fields)
            if drafts and fields.get("parent", 1) >= started:
                raise ValueError("a step's parent starts after it")
            draft.run, draft.parent = run.run, drafts.get(fields.get("parent", 1), drafts.get(1))
            issuer = drafts.get(fields.get("issued_by", 0))
            if issuer and issuer.kind == "llm" and draft.kind == "tool":
                draft["issued_by"] = issuer
            drafts[started] = draft
        run.drafts = list(drafts.values())
        # Each step takes two ticks of the clock. A parent known only by its children held no evidence.
        known = written.keys() | {1} | {fields["parent"] for fields in written.values() if "parent" in fields}
        ticks = 2 * header["steps"] if "steps" in header else last
        run.fields["has_gaps"] = bool(header.get("has_gaps") or self._has_gaps or 2 * len(known) < ticks)
        return run

    def _draft(self, written: dict[str, Any]) -> Draft:
        if written["kind"] not in KINDS:
            raise ValueError(f"a step's kind is one of {', '.join(KINDS)}")
        fields = {name: written[name] for name in (*_STRUCTURE, "span") if name in written}
        for name in written.keys() & _CONTENT:
            fields[name] = self._value(written[name], CUT if name in ("text", "result") else None)
        fields |= {name: [self._value(text, CUT) for text in written.get(name, ())] for name in _TEXT_LISTS}
        fields |= {name: self._each_value(written.get(name, {})) for name in _STATES}
        own = {name: fields[name] for name in TYPES[written["kind"]].__struct_fields__ if name in fields}
        draft = Draft(written["kind"], written["name"], written.get("agent"), written.get("branch"), **own)
        draft.started, draft.finished = written["started"], written["finished"]
        return draft

    def _each_value(self, values: dict[str, Any]) -> dict[str, Any]:
        return {key: self._value(value, CUT) for key, value in values.items()}

    def _value(self, value: Any, when_lost: Any) -> Any:
        if not _is_reference(value):
            return value
        self._has_gaps |= value["#"] not in self._shared
        return self._shared.get(value["#"], when_lost)
