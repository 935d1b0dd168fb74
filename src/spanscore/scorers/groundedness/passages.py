"""Evidence as short passages of prose, and the passages that bear most on a claim."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import islice

from spanscore.scorers.evidence.source import Source
from spanscore.scorers.groundedness.lexicon import STOP_WORDS
from spanscore.scorers.text import key_words, sentences, stems, words

_MAX_PASSAGES = 4000
_PASSAGE_CHARS = 300
_PROSE_FROM_CHARS = 120


def passages_of(source: Source) -> Iterator[str]:
    """Prose by the sentence, and JSON as "Linden Kitchen: price is 24.5, vegan is no."."""
    if not source.is_data or not any(source.records):
        yield from _sentences("\n".join(dict.fromkeys(source.strings())))
    for record in source.records:
        if record.is_part:
            continue
        title = next(
            (
                str(value)
                for key, value in record.fields.items()
                if key_words(key)[-1:] in (("name",), ("title",)) and isinstance(value, str)
            ),
            record.key,
        )
        lists = [
            (key, ", ".join(map(str, value)))
            for key, value in record.fields.items()
            if isinstance(value, list) and value and not any(isinstance(each, dict) for each in value)
        ]
        facts: list[str] = []
        for key, value in [*record.own_fields, *lists]:
            if isinstance(value, str) and len(value) > _PROSE_FROM_CHARS:
                yield from _sentences(value)
            elif value is not None and value != title:
                facts.append(
                    f"{' '.join(key_words(key))} is "
                    f"{('yes' if value else 'no') if isinstance(value, bool) else value}"
                )
        for start in range(0, max(len(facts), bool(title)), 4):
            yield f"{f'{title}: ' if title else ''}{', '.join(facts[start : start + 4])}."


def _sentences(text: str) -> Iterator[str]:
    for start, end in sentences(text):
        yield from (text[at : min(at + _PASSAGE_CHARS, end)] for at in range(start, end, _PASSAGE_CHARS))


def _terms(text: str) -> set[str]:
    return set(stems(word for word in words(text) if word not in STOP_WORDS))


class Passages:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.texts = list(
            dict.fromkeys(islice((each for source in sources for each in passages_of(source)), _MAX_PASSAGES))
        )
        self._terms = [_terms(text) for text in self.texts]
        counts = Counter(term for terms in self._terms for term in terms)
        self._rarity = {term: math.log(1 + len(self.texts) / count) for term, count in counts.items()}

    def best_for(self, claim: str, count: int) -> tuple[list[str], float]:
        """Passages that together cover the claim's words, in order, and the share that they cover."""
        wanted = _terms(claim)
        missing, chosen = set(wanted), list[int]()
        candidates = nlargest(30, range(len(self.texts)), key=lambda at: self._weight(wanted, at))
        while candidates and len(chosen) < count:
            best = max(candidates, key=lambda at: self._weight(missing, at) + 0.1 * self._weight(wanted, at))
            if chosen and not missing & self._terms[best]:
                break
            candidates.remove(best)
            chosen.append(best)
            missing -= self._terms[best]
        return [self.texts[at] for at in sorted(chosen)], 1 - len(missing) / max(len(wanted), 1)

    def _weight(self, terms: set[str], at: int) -> float:
        return sum(self._rarity[term] for term in sorted(terms & self._terms[at]))
