"""Takes in a session's steps as text. Nothing is scored or parsed for its values here."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spanscore.config import Settings
from spanscore.jsonlike import CUT, NO_FIELDS, NO_ITEMS, NULL, Json, leaves
from spanscore.record.steps import FINISH_TOOL, BaseStep, Container, ModelCall, RunStart, ToolCall
from spanscore.scorers.evidence.corpus import Corpus, Entry, Origin, Relays
from spanscore.scorers.evidence.source import compact
from spanscore.scorers.spoken_numbers import as_digits, with_every_reading
from spanscore.scorers.tool_calls import (
    CONTROL_TOOLS,
    has_failed,
    payload_of,
    shows_media,
    task_result,
    writes,
)

MAX_EVIDENCE_BYTES = 16_000_000
_CUT = CUT.encode()
_HASH_BYTES = 150  # A remembered hash and its slot in a dict.


class Evidence:
    """`shown` is what the models were given, and `written` what they wrote themselves."""

    def __init__(self) -> None:
        self.shown, self.written = Corpus(), Corpus()
        self.by_origin: dict[Origin, list[int]] = {}  # Indexes into `shown`.
        self.has_hearsay = False

    def add(self, entry: Entry) -> None:
        if entry.origin == "model":
            self.written.add(entry)
            return
        if entry.is_hearsay:
            self.has_hearsay = True
        else:
            self.by_origin.setdefault(entry.origin, []).append(len(self.shown.entries))
        self.shown.add(entry)


class Mark(NamedTuple):
    """The evidence as it stood for one step: all that has a lower position."""

    evidence: Evidence
    position: int
    turn: int
    is_incomplete: bool
    prompt: tuple[int, ...]  # The positions of the step's own instruction and schemas.
    gap: str | None = None  # Why it is incomplete, if that is known.


@dataclass
class Turn:
    """What is kept of one run while it is scored. Steps are known by their `started`."""

    marks: dict[int, Mark] = field(default_factory=dict)
    makers: dict[int, BaseStep] = field(default_factory=dict)  # The step that gave each entry, by position.
    parents: set[int] = field(default_factory=set)
    prompts: dict[int, tuple[int, ...]] = field(default_factory=dict)


class EvidenceStore:
    """Give it each run's start, and then its steps in the order in which they finished."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._evidence = Evidence()
        self._position = self._turn = 0
        self._is_inner = False  # Of the step that is being taken.
        self._is_incomplete = False
        self._gap: str | None = None
        self._state: dict[str, int] = {}  # A hash of each value.
        self._prompts: dict[int, int] = {}  # The position of each text, by its hash.
        self._answers: deque[Entry] = deque(maxlen=16)

    @property
    def size(self) -> int:
        """The bytes of memory in use."""
        hashes = _HASH_BYTES * (len(self._state) + len(self._prompts))
        return self._evidence.shown.size + self._evidence.written.size + hashes

    def mark(self, turn: Turn, step: BaseStep) -> Mark:
        reply = step.issued_by if isinstance(step, ToolCall) else step
        return Mark(
            self._evidence,
            self._position,
            self._turn,
            self._is_incomplete or (isinstance(reply, ModelCall) and reply.has_gaps),
            turn.prompts.get(step.decided_at, ()),
            self._gap,
        )

    def begin(self, run: RunStart) -> Turn:
        self._turn, self._is_inner = self._turn + 1, False
        if run.user_message:
            asks = "?" in run.user_message
            message = with_every_reading(run.user_message) if run.is_spoken else run.user_message
            self._add(
                "user",
                message,
                is_spoken=run.is_spoken,
                relays=Relays.ANYTHING if asks else Relays.IDENTIFIERS,
            )
        if run.responses != NO_ITEMS:
            self._add("tool", run.responses, relays=Relays.ARGUMENTS)
        self._add_state(run.state)
        self._gap = run.gap or (self._gap if self._is_incomplete else None)
        self._is_incomplete |= run.has_gaps
        return Turn()

    def take(self, turn: Turn, step: BaseStep) -> None:
        self._is_inner = any(each.kind == "tool" for each in step.ancestors())
        if isinstance(step, ModelCall):
            turn.prompts[step.started] = self._add_prompt(step)
        first = self._position
        if isinstance(step, ModelCall) and step.sources != NO_ITEMS:
            self._add("tool", _as_passages(step.sources.value))
        turn.marks[step.started] = self.mark(turn, step)
        if isinstance(step, ModelCall):
            self._take_text(step)
        elif isinstance(step, ToolCall):
            self._take_call(turn, step)
        elif isinstance(step, Container):
            if step.result != NULL and step.started not in turn.parents:
                self._add("tool", self._less_answers(step.result), relays=Relays.ANYTHING)
            self._add_state(step.state_delta)
        for position in range(first, self._position):
            turn.makers[position] = step
        if step.parent:
            turn.parents.add(step.parent.started)

    def _add_prompt(self, step: ModelCall) -> tuple[int, ...]:
        context = map(with_every_reading, step.context) if step.is_spoken else step.context
        pieces: list[tuple[Origin, Any, Relays]] = [
            ("instruction", step.instruction or NULL, Relays.STORED),
            *(("instruction", text, Relays.ANYTHING) for text in context),
            ("schema", step.tools, Relays.NOTHING),
            ("schema", step.output_schema, Relays.NOTHING),
        ]
        positions = []
        for origin, value, relays in pieces:
            if value is NULL or value == NO_FIELDS:
                continue
            if (key := hash((value, self._is_inner and self._turn))) not in self._prompts:
                if relays is Relays.ANYTHING:
                    value = _less_requests(value, step)
                kept = self._less_answers(Json.of(value)) if origin == "instruction" else value
                is_spoken = step.is_spoken and relays is Relays.ANYTHING and kept != NULL
                position = self._add(origin, kept, relays=relays, is_spoken=is_spoken).position
                self._prompts[key] = position
            positions.append(self._prompts[key])
        return tuple(positions)

    def _take_text(self, step: ModelCall) -> None:
        self._note_state(step.state_delta)
        if step.own_text is not None:
            # Code may have made its words from the model's, so they excuse a value and prove none.
            own = set(step.own_text.split())
            self._add(
                "state", " ".join(word for word in step.text.split() if word not in own), is_hearsay=True
            )
        has_gaps = step.has_gaps or bool(step.queries and step.sources == NO_ITEMS)
        self._take_answer(step, as_digits(step.written) if step.is_spoken else step.written, has_gaps)

    def _take_answer(self, step: BaseStep, text: str, has_gaps: bool) -> None:
        if not text.strip():
            return
        if self._settings.for_agent(step.agent).creative:
            self._add("state", text)
            return
        if has_gaps:
            self._add("state", text, is_hearsay=True)
        is_stored = bool(step.state_delta) or step.name == FINISH_TOOL
        self._answers.append(self._add("model", text.strip(), is_stored=is_stored))

    def _take_call(self, turn: Turn, step: ToolCall) -> None:
        if step.name == FINISH_TOOL and step.args:
            self._take_answer(step, task_result(step), bool(step.issued_by and step.issued_by.has_gaps))
        if step.name in CONTROL_TOOLS:
            return
        self._is_incomplete |= shows_media(step)
        call = None
        if step.args:
            if step.issued_by and step.issued_by.has_gaps:
                self._add("state", step.args, is_hearsay=True)
            call = self._add(
                "model",
                step.args,
                tool=step.name,
                is_written=bool(writes(step, self._settings)) and not has_failed(step),
                is_stored=bool(step.state_delta),
            )
        if step.started in turn.parents:
            # An agent used as a tool: its steps gave the evidence, and its result is a model's text.
            self._note_state(step.state_delta)
            if step.result != NULL:
                self._add("model", payload_of(step.result), is_report=True, is_stored=bool(step.state_delta))
            return
        result = Json.of(step.error) if step.result == NULL else payload_of(step.result)
        if result != NULL and not self._repeats_last_result(turn, step, result):
            self._add("tool", result, relays=Relays.ARGUMENTS, call=call, tool=step.name)
        self._add_state(step.state_delta, Relays.ARGUMENTS, call)

    def _repeats_last_result(self, turn: Turn, step: ToolCall, result: Json) -> bool:
        indexes = self._evidence.by_origin.get("tool")
        last = self._evidence.shown.entries[indexes[-1]] if indexes else None
        return (
            last is not None
            and last.raw == result.text
            and (last.turn == self._turn or not last.is_inner)
            and last.is_inner == self._is_inner
            and turn.makers.get(last.position, step).branch == step.branch
        )

    def _note_state(self, state: Mapping[str, Json]) -> dict[str, Json]:
        """Remember the values, and return those that are new."""
        changed = {key: value for key, value in state.items() if self._state.get(key) != hash(value)}
        self._state.update((key, hash(value)) for key, value in changed.items())
        return changed

    def _add_state(
        self, state: Mapping[str, Json], relays: Relays = Relays.ANYTHING, call: Entry | None = None
    ) -> None:
        if state and (changed := self._note_state(state)):
            kept = {key: self._less_answers(value).value for key, value in changed.items()}
            self._add("state", kept, relays=relays, call=call)

    def _less_answers(self, value: Json) -> Json:
        """The value without any whole answer that was copied into it."""
        raw = compact(value) if self._answers else b""
        if any(raw == answer.raw for answer in self._answers):
            return NULL
        if not raw.startswith(b'"'):
            return value
        text = Json(raw).value
        for answer in self._answers:
            if len(answer.raw) >= 10 and answer.raw.startswith(b'"') and answer.raw[1:-1] in raw:
                text = text.replace(Json(answer.raw).value, "\n")
        return Json.of(text)

    def _add(self, origin: Origin, value: Any, **fields: Any) -> Entry:
        is_inner = self._is_inner and not fields.get("is_hearsay")
        entry = Entry(origin, compact(value), self._position, self._turn, is_inner, **fields)
        if self._evidence.shown.length + self._evidence.written.length + len(entry.raw) > MAX_EVIDENCE_BYTES:
            self._forget_older_half()
        self._evidence.add(entry)
        self._position += 1
        self._is_incomplete |= origin != "model" and _CUT in entry.raw
        return entry

    def _forget_older_half(self) -> None:
        old, self._evidence, self._is_incomplete = self._evidence, Evidence(), True
        self._prompts.clear()
        for corpus in (old.shown, old.written):
            for entry in corpus.entries[corpus.index_within(corpus.length // 2, len(corpus.entries)) + 1 :]:
                self._evidence.add(entry)


def _as_passages(found: list[Any]) -> Any:
    """A search's titles, links and excerpts are one text. As a list they would be counted like rows."""
    return "\n\n".join(found) if all(isinstance(each, str) for each in found) else found


def _less_requests(text: str, step: ModelCall) -> str:
    """What a calling model asked of this agent is that model's own text."""
    for call in step.ancestors():
        for _, asked in leaves(call.args) if isinstance(call, ToolCall) else ():
            text = text.replace(asked, "\n") if isinstance(asked, str) and len(asked) > 1 else text
    return text
