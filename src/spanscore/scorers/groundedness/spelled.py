"""Values that are written as words: weekdays and counts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from spanscore.scorers.evidence.dates import WEEKDAYS
from spanscore.scorers.evidence.numbers import NUMBER_WORDS, Number
from spanscore.scorers.evidence.values import Value
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.time_support import weekday_is_known
from spanscore.scorers.groundedness.value_support import Support, number_is_known
from spanscore.scorers.text import stems, tokens, words, wordset

_COUNTS = wordset(
    """two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty"""
)
_SPELLED = _COUNTS | WEEKDAYS.keys()
_PART_OF_MORE = re.compile(r"\b(?:of|first|last|next|top|other|these|those|\w+ty)[ -]$", re.I)


def spelled_values(claim: Claim, view: View) -> Iterator[tuple[Value, Support]]:
    """Such words are often loose talk, so only those are given on which the evidence has a clear say."""
    said = [] if _SPELLED.isdisjoint(words(claim.text)) else tokens(claim.text)
    for at, (word, start, end) in enumerate(said):
        kind, support = "date", None
        if word in WEEKDAYS:
            support = weekday_is_known(WEEKDAYS[word], view)
        elif word in _COUNTS and not _PART_OF_MORE.search(claim.text, max(start - 12, 0), start):
            counted = [token.word for token in said[at + 1 : at + 3]]
            kind, support = "number", _count_is_known(NUMBER_WORDS[word], counted, view)
        if support is not None:
            yield Value(kind, claim.text[start:end], claim.start + start, claim.start + end), support


def _count_is_known(count: int, following: list[str], view: View) -> Support:
    """Decided only where a result has one field for what is counted."""
    sources = view.latest(2, "tool")
    stated = [value for stem in stems(following) for source in sources for value in source.counts_of(stem)]
    if len(stated) != 1 or any(source.sizes for source in sources) or following[0] in (*NUMBER_WORDS, "of"):
        return None
    return number_is_known(Number(count, 1), view)
