"""The recording: each step's record, for an attribute of its span."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable

from spanscore.otel.attributes import Attributes, Privacy
from spanscore.record import codec
from spanscore.record.result import Result
from spanscore.record.steps import BaseStep, RunId

# Past this, the oldest sessions are forgotten, and write their large values once more.
_MAX_HASHES = 30_000
_HASHES_PER_SESSION = 5  # What an empty session costs.


class Recorder:
    def __init__(self, privacy: Privacy) -> None:
        self._privacy = privacy
        self._encoders: OrderedDict[Hashable, codec.Encoder] = OrderedDict()
        self._hashes = 0
        self._spanless: dict[RunId, list[BaseStep]] = {}
        self._begun: set[RunId] = set()
        self._lock = threading.Lock()

    def record(self, result: Result, *, has_span: bool) -> Attributes:
        """A step without a span is recorded on the next span that ends. One that was shed is left out."""
        record = self._encode(result, is_written=has_span, has_span=True)
        return {codec.ATTRIBUTE: record} if record else {}

    def record_turn(self, root: Result) -> str | None:
        """The record of a voice turn's outermost step, and of all before it that had no span of their own."""
        return self._encode(root, is_written=True, has_span=False)

    def _encode(self, result: Result, *, is_written: bool, has_span: bool) -> str | None:
        run, is_root = result.run.run, result.step.parent is None
        steps = [*self._spanless.pop(run, ()), result.step]
        is_first = run not in self._begun
        is_written &= not result.shed
        if is_root:
            self._begun.discard(run)
        elif is_written:
            self._begun.add(run)
        elif not result.shed:
            self._spanless[run] = steps
        if not is_written:
            return None
        encoder = self._take(run.session, is_new=is_first and not result.run.turn)
        record = encoder.encode(result.run, steps, with_start=is_first or is_root, has_span=has_span)
        self._put_back(run.session, encoder)
        return record

    def _take(self, session: Hashable, *, is_new: bool) -> codec.Encoder:
        with self._lock:
            encoder = self._forget(session)
        return codec.Encoder(self._privacy.redacted) if is_new or encoder is None else encoder

    def _put_back(self, session: Hashable, encoder: codec.Encoder) -> None:
        with self._lock:
            self._forget(session)
            self._encoders[session] = encoder
            self._hashes += len(encoder.written) + _HASHES_PER_SESSION
            while self._hashes > _MAX_HASHES:
                self._forget(next(iter(self._encoders)))

    def _forget(self, session: Hashable) -> codec.Encoder | None:
        encoder = self._encoders.pop(session, None)
        self._hashes -= len(encoder.written) + _HASHES_PER_SESSION if encoder else 0
        return encoder
