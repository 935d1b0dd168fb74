"""A spoken answer, as a text that can be checked like a written one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.tracing import trace_text
from spanscore.scorers.spoken_numbers import as_digits

_MAX_CHOICES = 20
_TAIL_CHARS = 120
# A number or a name that the next words might have gone on with. An amount with its cents is whole.
_OPEN_END = re.compile(
    r"(?<![\w.,:])(?![$€£]?[\d,]+\.\d\d(?: \w+)?\W*$)"
    r"(?:[$€£]?\d[\d.,:]*(?: \w+)?(?: and)?|[A-Z][\w'’-]*)(?: (?:\d[\d.,:]*|[A-Z][\w'’-]*))*[\s,—–…-]*$"
)


def as_checked(transcript: str, view: View, *, is_cut_off: bool) -> str:
    """Where words can be read as several numbers, one that the evidence holds is taken."""
    choices = iter(range(_MAX_CHOICES))

    def choose(readings: Sequence[str]) -> str:
        if next(choices, None) is None:
            return " "
        traces = ((each, trace_text(f"It is {each}.", view)) for each in readings)
        return next((each for each, trace in traces if trace.supported and not trace.proposals), readings[0])

    text = as_digits(transcript, choose).rstrip()
    is_open = is_cut_off and not text.endswith((".", "!", "?", "。"))
    tail = _OPEN_END.search(text, max(len(text) - _TAIL_CHARS, 0)) if is_open else None
    return text[: tail.start()] if tail else text
