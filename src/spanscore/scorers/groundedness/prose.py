"""A claim that follows one sentence of the evidence, but reverses it or takes another sentence's figure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice, pairwise

from spanscore.lazy import lazy
from spanscore.score import Finding
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.values import Value, find_values
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.findings import CONTRADICTED, OF_ANOTHER_RECORD, by_rule
from spanscore.scorers.groundedness.negation import NEGATIONS, TREND, is_implicitly_negative
from spanscore.scorers.groundedness.situation import content_stems, content_stems_of
from spanscore.scorers.text import blank, sentences, words, wordset

_CONJUNCTIONS = "but|while|whereas|although|however|so|because"
_CLAUSE_END = re.compile(
    rf"; |: |, (?:{_CONJUNCTIONS}|and|which|with) "
    rf"| (?:(?:{_CONJUNCTIONS}|[—–-]) |and (?=(?:is|are|was|has|have)\b))"
)
_HEDGING = wordset("if unless only until except whether before")
_CONTRACTED = re.compile(r"(?<=\w)n['’]t\b|(?<=can)not\b")
_WITHOUT = re.compile(r"\bwithout\b.*", re.I)
_MAX_CHARS = 20_000
_MAX_CLAUSES = 400
_PLAIN_WORDS = 14


class _Clause:
    def __init__(self, text: str, start: int = 0) -> None:
        self.text, self.start = text, start
        plain = text.removeprefix("No, ")
        if "'t" in plain or "’t" in plain or "cannot" in plain:
            plain = _CONTRACTED.sub(" not", plain.replace("won't", "will not").replace("can't", "can not"))
        self.words = words(plain)
        self.stems = set(content_stems_of(self.words)) - NEGATIONS

    @lazy
    def is_negative(self) -> bool:
        return sum(word in NEGATIONS for word in self.words) % 2 == 1

    @lazy
    def has_digits(self) -> bool:
        return any(map(str.isdigit, self.text))

    @lazy
    def values(self) -> list[Value]:
        return find_values(self.text, self.start)

    @lazy
    def _readings(self) -> set[tuple[str, object]]:
        return {(each.kind, _reading(each)) for each in self.values}

    def has(self, value: Value) -> bool:
        return (value.kind, _reading(value)) in self._readings

    @lazy
    def trend(self) -> re.Match[str] | None:
        found = list(TREND.finditer(self.text))
        return found[0] if len(found) == 1 else None


def _reading(value: Value) -> object:
    if value.kind == "date":
        return min(day[1:] for day in value.readings)
    if value.kind == "time":
        return min(value.readings) % 720
    return abs(value.readings[0].value) if value.kind == "number" else value.text


def _clauses(text: str, offset: int = 0) -> Iterator[_Clause]:
    for start, end in sentences(text):
        for stop, following in (
            *(each.span() for each in _CLAUSE_END.finditer(text, start, end)),
            (end, end),
        ):
            yield _Clause(text[start:stop], offset + start)
            start = following


def departures(claims: Sequence[Claim], sources: Sequence[Source]) -> Iterator[Finding]:
    if not claims:
        return
    texts = (each for source in sources if len(source.raw) < 10 * _MAX_CHARS for each in source.strings())
    prose = "\n".join(each for each in texts if each.count(" ") > 2)[:_MAX_CHARS]
    known = list(islice(_clauses(prose), _MAX_CLAUSES))
    for claim in claims if known else ():
        for clause in _clauses(claim.text[:1000], claim.start):
            shared = [len(clause.stems & each.stems) for each in known]
            most = max(shared)
            closest = [each for each, count in zip(known, shared, strict=True) if count == most > 0]
            if closest:
                found = chain(
                    *(_reversed(clause, alike) for alike in _by_shared_words(clause, closest)),
                    *(_borrowed(clause, each, known) for each in closest[:3]),
                    _borrowed_word(clause, closest[0], known),
                )
                yield from islice(found, 1)


def _by_shared_words(clause: _Clause, closest: list[_Clause]) -> list[list[_Clause]]:
    """Sources that have the same words of a clause must agree. Others may be on another of its parts."""
    groups: dict[frozenset[str], list[_Clause]] = {}
    for each in closest:
        groups.setdefault(frozenset(clause.stems & each.stems), []).append(each)
    are_apart = all(one.isdisjoint(other) for one, other in combinations(groups, 2))
    return list(groups.values()) if are_apart else [closest]


def _reversed(clause: _Clause, closest: list[_Clause]) -> Iterator[Finding]:
    if all("without" in each.words for each in (clause, *closest)):
        clause, *closest = (_Clause(blank(each.text, _WITHOUT), each.start) for each in (clause, *closest))
    source, shared = closest[0], clause.stems & closest[0].stems
    own = clause.stems - set(content_stems(clause.trend[0] if clause.trend else ""))
    is_close = len(shared) >= 0.6 * len(own) or len(shared) >= max(0.8 * len(source.stems), 3)
    is_close |= len(source.stems) > 1 and shared == source.stems
    if not is_close or _HEDGING.intersection(clause.words) != _HEDGING.intersection(source.words):
        return
    if clause.trend and all(
        each.trend and each.trend.lastgroup != clause.trend.lastgroup for each in closest
    ):
        if clause.is_negative == source.is_negative and all(map(source.has, clause.values)):
            yield by_rule(
                "comparison", clause.trend[0], clause.start + clause.trend.start(), CONTRADICTED, source.text
            )
    elif len(shared) >= 2 and all(each.is_negative != clause.is_negative for each in closest):
        is_alike = (
            len(shared) >= 0.5 * len(source.stems)
            and sum(not source.has(each) for each in clause.values) <= 1
        )
        denying, affirming = (clause, source) if clause.is_negative else (source, clause)
        if is_alike and _denies(denying, affirming) and not clause.text.rstrip("*").endswith(":"):
            yield by_rule("claim", clause.text, clause.start, "reverses its source", source.text)


def _denies(denying: _Clause, affirming: _Clause) -> bool:
    """Whether the one negation stands between two words that follow each other in the affirming clause."""
    places = [at for at, word in enumerate(denying.words) if word in NEGATIONS]
    said = [*affirming.words, *denying.words]
    if len(places) != 1 or not NEGATIONS.isdisjoint(affirming.words) or ", not " in denying.text:
        return False
    before, after = (
        content_stems(" ".join(part)) for part in (denying.words[: places[0]], denying.words[places[0] + 1 :])
    )
    order = content_stems(" ".join(affirming.words))
    if (
        not after
        or after[0] not in order
        or any(map(is_implicitly_negative, set(said) - (set(affirming.words) & set(denying.words))))
    ):
        return False
    at = order.index(after[0])
    refers_back = not {"this", "it", "these"}.isdisjoint((denying.words[0], affirming.words[0]))
    has_its_subject = refers_back or not before or at == 0 or before[-1] in order[max(at - 3, 0) : at + 4]
    goes_on_alike = len(after) == 1 or at == len(order) - 1 or not set(after[1:3]).isdisjoint(order)
    return has_its_subject and goes_on_alike and len(order) >= 2 + (not before)


def _borrowed(clause: _Clause, source: _Clause, known: list[_Clause]) -> Iterator[Finding]:
    """A value that the closest sentence lacks, from a sentence like it on another subject."""
    is_spaced = all(len(each) > 1 for each in clause.stems if not each.isascii())
    for value in clause.values if len(clause.values) <= 4 and is_spaced else ():
        instead = any(_are_alike(each, value) and not clause.has(each) for each in source.values)
        holders = [each for each in known if each.has_digits and each.has(value)] if instead else []
        if not holders or source in holders:
            continue
        if all(
            (clause.stems & source.stems) > (clause.stems & holder.stems) - set(content_stems(value.text))
            and len(holder.stems & source.stems) >= 0.2 * len(holder.stems | source.stems)
            and len(clause.stems & source.stems) >= 0.4 * len(clause.stems)
            and set(content_stems(holder.text)[:3]) - clause.stems - source.stems
            for holder in holders
        ):
            yield by_rule(value.kind, value.text, value.start, OF_ANOTHER_RECORD, source.text)


def _borrowed_word(clause: _Clause, source: _Clause, known: list[_Clause]) -> Iterator[Finding]:
    """Two sentences run alike, and the claim has the subject of one and a word of the other."""
    subject = set(content_stems(source.text)[:2])
    follows = dict(pairwise(source.words))
    is_plain = subject <= clause.stems and max(len(source.words), len(clause.words)) <= _PLAIN_WORDS
    for before, word in pairwise(clause.words) if is_plain else ():
        own, instead = (set(content_stems(each)) for each in (word, follows.get(before, "")))
        if not (own - source.stems and instead - clause.stems) or clause.is_negative != source.is_negative:
            continue
        holders = [each for each in known if own <= each.stems]
        if (
            holders
            and all(
                (before, word) in pairwise(holder.words)
                and (holder.stems & source.stems & clause.stems) - subject
                and _likeness(holder, source) >= 0.3
                and set(content_stems(holder.text)[:2]) - clause.stems - source.stems - own
                and len(clause.stems & source.stems) >= 0.5 * len(clause.stems)
                for holder in holders
            )
            and (match := re.search(rf"\b{word}\b", clause.text, re.I))
        ):
            yield by_rule("name", match[0], clause.start + match.start(), OF_ANOTHER_RECORD, source.text)


def _likeness(one: _Clause, other: _Clause) -> float:
    return len({*one.words} & {*other.words}) / len({*one.words, *other.words})


def _are_alike(one: Value, other: Value) -> bool:
    return one.kind == other.kind and (one.kind != "number" or one.readings[0].unit == other.readings[0].unit)
