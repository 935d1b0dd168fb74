"""What a worker remembers of a session. It saves reading the earlier turns again, and nothing more."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field, replace

from spanscore.engine.scoring import Scoring, SessionScorer
from spanscore.gateway.intake import record_key
from spanscore.gateway.traces import Trace
from spanscore.record import codec
from spanscore.record.builder import RecordedRun
from spanscore.record.steps import RunStart
from spanscore.sources.otlp.recorded_runs import Progress, is_recorded, read_recording
from spanscore.sources.otlp.span import Span
from spanscore.sources.otlp.span_runs import read_span_runs, session_of

_HASH_BYTES = 100


@dataclass
class Reading:
    """What the readers carry from one trace to the next."""

    seen: set[int] = field(default_factory=set)
    recordings: dict[str, Progress] = field(default_factory=dict)
    recorded_bytes: int = 0

    def then(self, trace: Trace) -> tuple[Reading, list[RecordedRun]]:
        """A trace's runs in order, and the state after them. This one is not changed."""
        after = Reading(set(self.seen), dict(self.recordings), self.recorded_bytes)
        spans = sorted(trace.spans.values(), key=lambda span: span.start_ns)
        recorded: dict[str, list[Span]] = defaultdict(list)
        for span in spans:
            if key := record_key(span):
                recorded[key].append(span)
                after.recorded_bytes += len(span.attributes[codec.ATTRIBUTE])
        if not recorded:
            return after, read_span_runs(spans, next(filter(None, map(session_of, spans)), None), after.seen)
        runs: list[RecordedRun] = []
        for key, own in recorded.items():
            after.recordings[key] = progress = replace(self.recordings.get(key) or Progress())
            runs += [run for session in read_recording(own, progress) for run in session]
        return after, runs


class Memory:
    def __init__(self, scoring: Scoring) -> None:
        self.traces: list[tuple[bytes, int]] = []  # Those that it has taken in, with their versions.
        self.reading = Reading()
        self._scoring = scoring
        self._scorers: dict[tuple[str, ...], SessionScorer] = {}

    def scorer_for(self, run: RecordedRun) -> SessionScorer:
        """One trace may hold the records of several sessions, and a session id may be used again."""
        key = run.start.run.session
        if key not in self._scorers or (is_recorded(run) and not run.start.turn):
            self._scorers[key] = SessionScorer(self._scoring)
        return self._scorers[key]

    def note_gap(self) -> None:
        gap = RecordedRun(RunStart(has_gaps=True), ())
        self.scorer_for(gap)
        for scorer in self._scorers.values():
            scorer.take_in(gap)

    @property
    def size(self) -> int:
        hashes = _HASH_BYTES * (len(self.reading.seen) + len(self.traces))
        return hashes + self.reading.recorded_bytes + sum(each.size for each in self._scorers.values())


class Memories:
    """The most recently used that fit."""

    def __init__(self, max_bytes: float) -> None:
        self._room = max_bytes
        self._kept: OrderedDict[str, tuple[Memory, int]] = OrderedDict()

    def take(self, session: str) -> Memory | None:
        memory, size = self._kept.pop(session, (None, 0))
        self._room += size
        return memory

    def put(self, session: str, memory: Memory) -> None:
        self._kept[session] = memory, memory.size
        self._room -= self._kept[session][1]
        while self._room < 0:
            self.take(next(iter(self._kept)))
