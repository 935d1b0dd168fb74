"""The spans that last for a whole voice connection. Each leaves with the worst of its turns."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

from spanscore.otel.attributes import Privacy, guard_error, step_attributes
from spanscore.otel.hold import Hold
from spanscore.record import codec
from spanscore.record.result import Result
from spanscore.record.steps import SpanRef
from spanscore.score import Facts, Label, Score, badness

_MAX_RECORD_CHARS = 2_000_000  # A Collector takes 4 MB in one request.
_UNSEEN = ("unread", "remote")


@dataclass
class _Connection:
    pending: int = 0
    is_closed: bool = False
    is_private: bool = False
    is_whole: bool = True  # Every turn could be read and was scored.
    verdicts: set[Label] = field(default_factory=set)
    scores: dict[str, Score] = field(default_factory=dict)
    facts: Facts = field(default_factory=dict)
    error: str | None = None
    records: list[str] = field(default_factory=list)
    recorded_chars: int = 0

    def add(self, result: Result) -> None:
        self.is_private |= result.run.is_private
        self.error = self.error or guard_error(result.step)
        self.facts = {**result.facts, **self.facts} if "fail" in self.verdicts else result.facts
        for name, score in result.scores.items():
            if name not in self.scores or badness(score) > badness(self.scores[name]):
                self.scores[name] = score

    def add_run(self, root: Result, record: str | None) -> None:
        self.add(root)
        self.verdicts.update(filter(None, [root.verdict]))
        self.is_whole &= not root.is_cut_short and root.facts.get("ending") not in _UNSEEN
        self.recorded_chars += len(record or "")
        if record and self.recorded_chars <= _MAX_RECORD_CHARS:
            self.records.append(record)

    @property
    def verdict(self) -> Label | None:
        if not self.verdicts:
            return None
        if "fail" in self.verdicts:
            return "fail"
        return "pass" if "pass" in self.verdicts and self.is_whole else "unscored"


class Connections:
    def __init__(self, hold: Hold, privacy: Privacy, *, only_records: bool) -> None:
        self._hold, self._privacy, self._only_records = hold, privacy, only_records
        self._open: dict[SpanRef, _Connection] = {}
        self._lock = threading.Lock()

    def __contains__(self, span: SpanRef | None) -> bool:
        return span in self._open

    def expect_turn(self, span: SpanRef) -> None:
        with self._lock:
            self._open.setdefault(span, _Connection()).pending += 1

    def add_turn(self, root: Result, record: str | None) -> None:
        """The turn's verdict and record go on the span of its last outermost agent."""
        spans = {each.step.span: each for each in root.walk() if each.step.span in self._open}
        outermost = next(
            (each.step.span for each in reversed(root.children) if each.step.span in spans), None
        )
        with self._lock:
            for span, result in spans.items():
                assert span is not None
                self._open[span].add(result)
                self._open[span].pending -= 1
            if outermost:
                self._open[outermost].add_run(root, record)
        for span in filter(None, spans):
            self._send_if_done(span)

    def close(self, span: SpanRef) -> None:
        with self._lock:
            self._open.setdefault(span, _Connection()).is_closed = True
        self._send_if_done(span)

    def _send_if_done(self, span: SpanRef) -> None:
        with self._lock:
            done = self._open.get(span)
            if done is None or done.pending or not done.is_closed:
                return
            del self._open[span]
        privacy = Privacy(False, self._privacy.redact) if done.is_private else self._privacy
        attributes = (
            {} if self._only_records else step_attributes(done.scores, done.facts, done.verdict, privacy)
        )
        if done.records:
            attributes[codec.ATTRIBUTE] = "\n".join(done.records)
        self._hold.resolve(int(span.span_id, 16), attributes, done.error)
