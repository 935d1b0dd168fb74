"""Allowing for speech: numbers in words, answers that break off, and names that a transcript misspells."""

from __future__ import annotations

import re
from collections.abc import Sequence

from spanscore.score import GROUNDEDNESS, Score, unscored
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.findings import NOT_IN_EVIDENCE
from spanscore.scorers.groundedness.tracing import trace_text
from spanscore.scorers.spoken_numbers import as_digits
from spanscore.scorers.text import words

_ALIKE = str.maketrans("ckqgzvbd", "kkkksfpt", "aeiouhwy")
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


def unless_misheard(score: Score, view: View) -> Score:
    """The model heard the user, and the transcript only guesses at a name's spelling."""
    if score.label != "fail" or any(each.problem != NOT_IN_EVIDENCE for each in score.findings):
        return score
    sources = view.latest(10, "user", "instruction")
    heard = [_sound_of(word) for source in sources if source.entry.is_spoken for word in words(source.value)]
    sounds = {"".join(heard[at : at + count]) for at in range(len(heard)) for count in (1, 2, 3, 4)}
    if all(
        not re.search(r"\d", each.value) and len(sound := _sound_of(each.value)) > 1 and sound in sounds
        for each in score.findings
    ):
        return unscored(
            GROUNDEDNESS, "A name sounds like words of the user's, which the transcript may misspell."
        )
    return score


def _sound_of(text: str) -> str:
    """The consonants, with those that sound alike made one."""
    return "".join(
        re.sub(r"(.)\1+", r"\1", word.replace("ph", "f").translate(_ALIKE)) for word in words(text)
    )
