"""Scores the sessions that are due. It reads the store, and leaves the writing to the server."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spanscore import faults
from spanscore.engine.sampling import is_sampled
from spanscore.engine.scoring import Scoring
from spanscore.gateway.memory import Memories, Memory
from spanscore.gateway.output import Outcome, Output
from spanscore.gateway.privacy import Cleaner
from spanscore.gateway.readiness import ready_at
from spanscore.gateway.store import Limits
from spanscore.gateway.traces import Trace, Traces
from spanscore.otel.exporters import Signal
from spanscore.record.builder import RecordedRun
from spanscore.record.result import SHED_REASONS
from spanscore.sources.fields import MALFORMED
from spanscore.sources.otlp.written_scores import is_scored

_SECONDS_PER_JOB = 0.5
_UNREADABLE = "The trace's content is not in the form that its attributes promise."


@dataclass(frozen=True)
class Setup:
    """All that a new worker process needs. The user's code is loaded there."""

    load_scoring: Callable[[], Scoring]
    load_cleaner: Callable[[], Cleaner]
    folder: Path
    limits: Limits
    signals: frozenset[Signal]
    jobs: int


class Worker:
    def __init__(self, setup: Setup) -> None:
        self._scoring, self._limits = setup.load_scoring(), setup.limits
        self._settings = settings = self._scoring.settings
        self._traces = Traces(setup.folder)
        self._memories = Memories(settings.session_memory_mb * 1_000_000 / setup.jobs)
        self._output = Output(setup.load_cleaner(), setup.signals, annotates=bool(settings.annotate))

    def work(self, sessions: Sequence[str], with_metrics: bool) -> Outcome:
        """The sessions that there was no time for stay due."""
        deadline = time.monotonic() + _SECONDS_PER_JOB
        for session in sessions:
            self._advance(session)
            if time.monotonic() > deadline:
                break
        return self._output.take(with_metrics=with_metrics)

    def give_up(self, session: str) -> Outcome:
        for listed in (each for each in self._traces.of_session(session) if each.is_open):
            trace = self._traces.read(listed.id)
            self._output.send_unscored(trace, SHED_REASONS["error"])
            self._output.look_again([(trace.id, trace.version)], None)
        return self._output.take(with_metrics=False)

    def _advance(self, session: str) -> None:
        """Go through the session's traces in order, as far as they are ready."""
        listed = self._traces.of_session(session)
        versions = [(each.id, each.version) for each in listed]
        open_at = [at for at, each in enumerate(listed) if each.is_open]
        if not open_at:
            return
        memory = self._memories.take(session)
        if not memory or memory.traces != versions[: min(len(memory.traces), open_at[0])]:
            memory = Memory(self._scoring)
        for at in range(len(memory.traces), open_at[-1] + 1):
            trace = self._traces.read(listed[at].id)
            due = self._take(trace, memory, session)
            self._output.look_again([(trace.id, trace.version)], due)
            if due:
                self._output.look_again([versions[later] for later in open_at if later > at], due)
                break
        self._memories.put(session, memory)

    def _take(self, trace: Trace, memory: Memory, session: str) -> float | None:
        """When to look again, if some of the trace has to wait."""
        try:
            reading, runs = memory.reading.then(trace)
        except MALFORMED:
            faults.warn(f"{_UNREADABLE} It goes out unscored.")
            self._lose(trace, memory, _UNREADABLE)
            return None
        for at, run in enumerate(runs):
            spans = _spans_of(run, trace)
            held = [each for each in spans if each in trace.held]
            is_wanted = self._is_wanted(run, spans, trace)
            if held and is_wanted and (due := ready_at(run, held, trace, self._limits)) > time.time():
                if at:
                    memory.traces.append((trace.id, -1))  # No version, so it is read again.
                return due
            if held and is_wanted and run.start.unscorable:
                faults.warn(f"A run goes out unscored. {run.start.unscorable}")
            try:
                if held and is_wanted:
                    self._output.send_scored(memory.scorer_for(run).score(run), spans[-1], trace, session)
                else:
                    memory.scorer_for(run).take_in(run)
            except Exception as error:
                faults.report("scoring", error)
                self._lose(trace, memory, SHED_REASONS["error"])
                return None
            # What is held of the run now gets no score, such as the outer of two spans for one model call.
            end_ns = trace.spans[spans[-1]].end_ns
            later = {each for other in runs[at + 1 :] for each in _spans_of(other, trace)}
            rest = [each for each in trace.held if trace.spans[each].end_ns <= end_ns and each not in later]
            self._output.send_plain(trace, rest)
        self._output.send_plain(trace, list(trace.held))
        memory.reading = reading
        memory.traces.append((trace.id, trace.version))
        return None

    def _is_wanted(self, run: RecordedRun, spans: list[str], trace: Trace) -> bool:
        if any(is_scored(trace.spans[each]) for each in spans):
            return False
        return is_sampled(run.start.session_id or trace.id.hex(), self._settings.sample_rate)

    def _lose(self, trace: Trace, memory: Memory, reason: str) -> None:
        self._output.send_unscored(trace, reason)
        memory.note_gap()
        memory.traces.append((trace.id, trace.version))


def _spans_of(run: RecordedRun, trace: Trace) -> list[str]:
    """In the order in which they ended. A voice turn has none of its own, and takes its connection's."""
    own = [step.span.span_id for step in run.steps if step.span]
    if own and not run.start.is_spoken:
        return own
    steps = (span for span in trace.spans.values() if trace.items[span.span_id].origin)
    return [*own, max(steps, key=lambda span: span.end_ns).span_id]
