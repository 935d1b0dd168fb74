"""Holds ended spans until their scores are ready, then forwards an enriched copy of each, once."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import Status, StatusCode

from spanscore import faults
from spanscore.otel.attributes import Attributes
from spanscore.otel.limits import cut_to_length, room_on

Forward = Callable[[ReadableSpan], None]
Fallback = Callable[[str], Attributes]

# A span may end well before its step does: a quick call's result comes with that of the slowest beside it.
MAX_WAIT_FOR_STEP_S = 600.0


@dataclass(slots=True, eq=False)
class Ticket:
    """A promise of attributes for one span. `fallback` gives those to use if the span cannot wait."""

    span_id: int
    fallback: Fallback
    is_due: bool = False
    deadline: float = float("inf")
    attributes: Attributes | None = None
    error: str | None = None
    span: ReadableSpan | None = None
    forward: Forward | None = None


class Hold:
    """Bounds how many spans wait. The engine sees to it that a finished step has a result in time."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.reset()

    def reset(self) -> None:
        """Start empty. After a fork, the held spans are the parent's to send."""
        self._tickets: dict[int, Ticket] = {}
        self._held: set[Ticket] = set()
        self._lock = threading.Condition()

    def expect(self, span_id: int, fallback: Fallback) -> None:
        self._tickets[span_id] = Ticket(span_id, fallback)

    def is_waiting(self, span_id: int) -> bool:
        """Whether attributes for this span would still reach it."""
        ticket = self._tickets.get(span_id)
        return ticket is not None and ticket.attributes is None

    def mark_due(self, span_id: int) -> None:
        """The step has finished, so a flush waits for its span."""
        if ticket := self._tickets.get(span_id):
            ticket.is_due = True

    def on_end(self, span: ReadableSpan, forward: Forward) -> bool:
        """Take an ended span. False means that it is none of ours."""
        ticket = self._tickets.get(span.context.span_id) if span.context else None
        if ticket is None or ticket.span is not None:
            return False
        with self._lock:
            ticket.span, ticket.forward = span, forward
            ticket.deadline = time.monotonic() + MAX_WAIT_FOR_STEP_S
            is_ready, is_full = ticket.attributes is not None, len(self._held) >= self._capacity
            self._held.add(ticket)
        if is_ready:
            self._send(ticket)
        elif is_full:
            self._give_up(ticket, "queue_full")
        return True

    def resolve(self, span_id: int, attributes: Attributes, error: str | None = None) -> None:
        with self._lock:
            ticket = self._tickets.get(span_id)
            if ticket is None or ticket.attributes is not None:
                return
            ticket.attributes, ticket.error = attributes, error
            has_ended = ticket.span is not None
            if not has_ended:
                ticket.deadline = time.monotonic() + MAX_WAIT_FOR_STEP_S
        if has_ended:
            self._send(ticket)

    def expire(self, *, everything: bool = False) -> None:
        """Send what is overdue without its scores, and forget spans that never ended."""
        now = time.monotonic()
        for ticket in self._tickets.copy().values():
            if ticket.span is not None and (everything or ticket.deadline <= now):
                self._give_up(ticket, "shutdown" if everything else "deadline")
            elif ticket.deadline <= now:
                self._tickets.pop(ticket.span_id, None)

    def wait_until_empty(self, timeout: float, *, only_due: bool = False) -> bool:
        with self._lock:
            return self._lock.wait_for(
                lambda: not any(each.is_due or not only_due for each in self._held), timeout
            )

    def _give_up(self, ticket: Ticket, cause: str) -> None:
        if ticket.attributes is None:
            attributes: Attributes = {}
            with faults.contained("hold"):
                attributes = ticket.fallback(cause)
            self.resolve(ticket.span_id, attributes)

    def _send(self, ticket: Ticket) -> None:
        span, forward = ticket.span, ticket.forward
        assert span is not None and forward is not None
        self._tickets.pop(ticket.span_id, None)
        try:
            with faults.contained("enrichment"):
                span = enriched(span, ticket.attributes or {}, ticket.error)
            with faults.contained("span processor"):
                forward(span)
        finally:
            with self._lock:
                self._held.discard(ticket)
                self._lock.notify_all()
            ticket.forward, ticket.attributes = None, {}


def enriched(
    span: ReadableSpan, added: Attributes, error: str | None = None, replaced: Attributes | None = None
) -> ReadableSpan:
    """A copy of the span with as many of `added` as fit. A result that `evaluate()` put there stays."""
    if not (added or error or replaced):
        return span
    attributes = dict(getattr(span._attributes, "_dict", None) or span._attributes or {})
    if evaluated := tuple(
        key.removesuffix("label") for key in attributes if key[:10] == "spanscore." and key.endswith(".label")
    ):
        added = {key: value for key, value in added.items() if not key.startswith(evaluated)}
    attributes.update(cut_to_length(replaced or {}, span))
    attributes.update(islice(cut_to_length(added, span).items(), room_on(span)))
    result = object.__new__(type(span))
    vars(result).update(vars(span), _attributes=attributes)
    if span.dropped_attributes:
        result._attributes = bounded = BoundedAttributes(attributes=attributes)
        bounded.dropped = span.dropped_attributes
    if error:
        result._status = Status(StatusCode.ERROR, error)
    return result
