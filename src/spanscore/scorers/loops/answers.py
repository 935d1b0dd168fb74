"""Text that goes round in circles: the same answer again, or one phrase within an answer."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence

from spanscore.record.steps import ModelCall, ToolCall
from spanscore.score import Score
from spanscore.scorers.loops.counting import FAILS_AT, counted
from spanscore.scorers.loops.intended import counts_asked_for
from spanscore.scorers.text import squash, words

MAX_ANSWERS = 20
MIN_LOOPING_CHARS = 100
_PHRASE_FAILS_AT = 12
_MIN_LOOPING_WORDS = 36
_CODE_BLOCK = re.compile(r"```.*?```", re.S)


def answer_key(step: ModelCall) -> tuple[str | None, int]:
    return step.agent, hash(squash(step.text))


class RepeatedAnswers:
    """The answers of one run."""

    def __init__(self) -> None:
        self._answers: deque[tuple[str | None, int]] = deque(maxlen=MAX_ANSWERS)

    def take(self, step: ModelCall, earlier: Sequence[tuple[str | None, int]]) -> Score | None:
        """A score when the agent has given this answer before, with no other answer in between."""
        answer = answer_key(step)
        own = [each for each in reversed([*earlier, *self._answers]) if each[0] == step.agent]
        count = 1 + next((at for at, each in enumerate(own) if each != answer), len(own))
        self._answers.append(answer)
        if count == 1 or len(step.written.strip()) < 20:
            return None
        return counted(step, count, FAILS_AT, "The same answer was given {} times in a row.")


def score_phrases(step: ModelCall, user_message: str, calls: Sequence[ToolCall]) -> Score | None:
    """A failure if the text is stuck on one phrase, which nobody asked for and no source repeats."""
    for stretch in _stale_stretches(words(_CODE_BLOCK.sub("", step.text))):
        count = len(stretch) // len(set(stretch)) + 1
        word = max((first for first, _, _ in set(stretch)), key=lambda each: (len(each), each))
        if count < _PHRASE_FAILS_AT or word.isdigit():
            continue
        quoted = (user_message, *(call.result.text.decode(errors="replace") for call in calls))
        is_quoted = any(2 * text.lower().count(word) >= count for text in quoted if _has_stretch(text))
        if not is_quoted and 2 * max(counts_asked_for(user_message), default=0) < count:
            return counted(step, count, _PHRASE_FAILS_AT, "The text repeats one phrase {} times.")
    return None


def _has_stretch(text: str) -> bool:
    return next(_stale_stretches(words(text)), None) is not None


def _stale_stretches(said: list[str]) -> Iterator[list[tuple[str, str, str]]]:
    """Each long stretch in which every three words in a row have come before."""
    seen, stretch = set(), list[tuple[str, str, str]]()
    for triple in zip(said, said[1:], said[2:], strict=False):
        if triple in seen:
            stretch.append(triple)
            continue
        seen.add(triple)
        if len(stretch) >= _MIN_LOOPING_WORDS:
            yield stretch
        stretch = []
    if len(stretch) >= _MIN_LOOPING_WORDS:
        yield stretch
