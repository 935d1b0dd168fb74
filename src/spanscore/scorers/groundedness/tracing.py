"""Tracing every checkable value of a text to the evidence."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

from spanscore.record.steps import ToolCall
from spanscore.score import Finding
from spanscore.scorers.evidence.numbers import UNITS
from spanscore.scorers.evidence.records import Record
from spanscore.scorers.evidence.values import Value, find_values
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness import time_support
from spanscore.scorers.groundedness import value_support as known
from spanscore.scorers.groundedness.arithmetic import (
    CALCULATION_CUE,
    follows_from_evidence,
    follows_from_nearby,
    in_wrong_sums,
    is_column_total,
    is_long_digits,
)
from spanscore.scorers.groundedness.attribution import misattributed, under_another_key
from spanscore.scorers.groundedness.claims import Claim, find_claims
from spanscore.scorers.groundedness.contradictions import contradictions, records_named
from spanscore.scorers.groundedness.name_support import name_is_known
from spanscore.scorers.groundedness.names import Name, find_names
from spanscore.scorers.groundedness.nearest import nearest_evidence
from spanscore.scorers.groundedness.outcomes import false_outcomes
from spanscore.scorers.groundedness.spelled import spelled_values
from spanscore.scorers.language import latin_language, main_script
from spanscore.scorers.text import fold

NOT_IN_EVIDENCE = "is in no evidence"
MAX_FINDINGS = 50
MAX_VALUES = 1000  # A look-up may read all recent evidence, so their number is bounded.
_MAX_EXPLAINED = 5
_HEDGE = re.compile(
    r"(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|than|some|etwa|rund|ca\.)"
    r"|[~≈约約])\W{0,3}$",
    re.I,
)
_ENDING = re.compile(r"(?:\bend(?:ing|s)(?: in| with)?|last (?:four|4)(?: digits)?|[*x•.]{3})\W{0,4}$", re.I)
_SCALE = re.compile(r"(?:out of|/|von) ?$")
_SPELLED_SIGN = re.compile(r"\b(?:minus|negative|below|by)\b", re.I)
_ZONE = re.compile(r"\.? ?\(?(?:[A-Z]{1,3}[SD]?T\b|UTC|(?:\w+ )?\w+ time\b)")
_MAX_ATTRIBUTED = 100
_WORKING_CLAIMS = 8

Item = TypeVar("Item")


@dataclass
class Trace:
    claims: list[Claim]
    findings: list[Finding] = field(default_factory=list)
    supported: int = 0
    undecided: int = 0
    doubtful_names: int = 0
    is_whole: bool = True  # False when the text has too many values to check them all.
    worked_out: list[Value] = field(default_factory=list)


def trace_text(text: str, view: View, calls: Sequence[ToolCall] = ()) -> Trace:
    return _Tracer(text, find_claims(text), view).run(calls)


def trace_value(text: str, holds: Callable[[str], bool], view: View, *, is_number: bool) -> Trace:
    """Trace only the claim that holds one value, and for a number those nearby, which may be its working."""
    claims = find_claims(text)
    holding = [at for at, claim in enumerate(claims) if holds(claim.text)][:1]
    reach = _WORKING_CLAIMS if is_number else 0
    near = [claim for at in holding for claim in claims[max(at - reach, 0) : at + reach + 1]]
    return _Tracer(text, near, view).run(())


class _Tracer:
    def __init__(self, text: str, claims: list[Claim], view: View) -> None:
        self._text = text
        self._view = view
        self._trace = Trace(claims)
        self._language = latin_language(text)
        self._unplaced: list[tuple[Value, Claim, Finding | None]] = []
        self._sound: list[tuple[int, float]] = []
        self._in_wrong_sums: set[int] = set()
        self._subjects: list[Record] = []
        self._named: list[tuple[Value, list[Record]]] = []
        self._subject_end = 0
        self._room = MAX_VALUES
        self._has_cue: dict[int, bool] = {}

    def run(self, calls: Sequence[ToolCall]) -> Trace:
        trace = self._trace
        for claim in trace.claims:
            self._check(claim)
            trace.findings += false_outcomes(claim, calls)
            if not trace.is_whole:
                break
        self._work_out_numbers()
        trace.findings = sorted(trace.findings, key=lambda finding: finding.start or 0)[:MAX_FINDINGS]
        return trace

    def _while_room(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self._room -= 1
            if self._room < 0 or len(self._trace.findings) + len(self._unplaced) >= 4 * MAX_FINDINGS:
                self._trace.is_whole = False
                return
            yield item

    def _check(self, claim: Claim) -> None:
        values = find_values(claim.text, claim.start)
        letters = list(claim.text)
        for value in values:
            letters[value.start - claim.start : value.end - claim.start] = "\0" * len(value.text)
        mentions = []
        for name in self._while_room(
            find_names(claim, "".join(letters), nouns_are_capitalised=self._language == "german")
        ):
            if self._check_name(name):
                mentions.append(Value("name", self._text[name.start : name.end], name.start, name.end))
        for value in self._while_room(value for value in values if value.kind != "number"):
            self._note(value, self._support(value))
        mentions += [value for value in values if value.kind == "id" or is_long_digits(value)]
        named = [
            (mention, records)
            for mention in mentions[:12]
            if (records := records_named(mention.text, self._view))
        ]
        self._follow_subject(claim, named)
        numbers = [each for each in values if each.kind == "number"]
        if "=" in claim.text:
            self._in_wrong_sums |= in_wrong_sums(numbers[:MAX_VALUES], self._text)
        for value in self._while_room(self._less_durations(numbers)):
            self._check_number(value, claim)
        for value, support in self._while_room(spelled_values(claim, self._view)):
            self._note(value, support)
        if len(named) <= 1 or all(set(named[0][1]) & set(records) for _, records in named):
            self._trace.findings += contradictions(claim, self._subjects or self._only_record())

    def _support(self, value: Value) -> known.Support:
        if value.kind == "date":
            return time_support.day_is_known(value.readings, self._view)
        if value.kind == "time":
            support = time_support.time_is_known(value.readings, self._view)
            is_converted = _ZONE.match(self._text, value.end) and not support
            return (
                None
                if is_converted and time_support.is_in_another_zone(value.readings, self._view)
                else support
            )
        if value.kind == "id":
            parts = re.split(r"[-_]", value.text)
            is_range = len(parts) == 2 and all(
                known.id_is_known(part, self._view) for part in parts if not part.isalpha()
            )
            return known.id_is_known(value.text, self._view) or (
                is_range and not any(map(str.isdecimal, parts))
            )
        return (known.email_is_known if value.kind == "email" else known.url_is_known)(value.text, self._view)

    def _check_name(self, name: Name) -> bool:
        found = name_is_known(name.words, self._view)
        if not found and name.opens and len(name.words) > 2:
            found = name_is_known(name.words[1:], self._view)
        value = Value("name", self._text[name.start : name.end], name.start, name.end)
        if found or name.sure:
            self._note(value, found or (None if self._may_be_translated(value.text) else False))
        elif value.text.lower() == value.text.upper():
            self._trace.undecided += 1
        else:
            self._trace.doubtful_names += 1
        return found

    def _may_be_translated(self, name: str) -> bool:
        """As "Londres" is, or any name in another script than the evidence's."""
        if self._language not in (None, "english") and " " not in name and len(name) > 4:
            start = f" {fold(name)[:4]}"
            if any(start in source.spaced for source in self._view.latest(3, "tool")):
                return True
        scripts = {main_script(source.excerpt) for source in self._view.latest(3, "tool")} - {None}
        own = main_script(name)
        return bool(scripts) and own not in scripts and not {own, *scripts} <= {"CJK", "KANA"}

    def _less_durations(self, numbers: list[Value]) -> list[Value]:
        """Accepts each "2 hours 15 minutes" that the evidence has as one number, and leaves the rest."""
        whole: set[int] = set()
        for one, other in pairwise(numbers[:MAX_VALUES]):
            large, small = one.readings[0], other.readings[0]
            if not (large.unit and small.unit and large.unit.dimension == small.unit.dimension == "time"):
                continue
            total = small._replace(value=small.value + large.value * large.unit.factor / small.unit.factor)
            is_joined = self._text[one.end : other.start] in (" ", ", ", " and ")
            if is_joined and known.number_is_known(total, self._view):
                self._trace.supported += 1
                whole |= {one.start, other.start}
        return [value for value in numbers if value.start not in whole]

    def _check_number(self, value: Value, claim: Claim) -> None:
        before = self._text[max(value.start - 24, 0) : value.start]
        number = value.readings[0]
        hedged = _HEDGE.search(before) is not None or self._text[value.end : value.end + 1] == "+"
        if _SCALE.search(before) and number.value in (5, 10, 100):
            return
        if _ENDING.search(before) and value.text.isdecimal():
            self._note(value, known.ends_a_known_id(value.text, self._view))
        elif known.has_other_sign(number, self._view) and not _SPELLED_SIGN.search(claim.text[:2000]):
            self._note(value, False)
        elif not any(known.number_is_known(each, self._view, hedged=hedged) for each in value.readings):
            self._unplaced.append((value, claim, None))
        elif (
            _is_distinctive(value)
            and len(self._sound) < _MAX_ATTRIBUTED
            and (finding := self._misplaced(value, claim))
        ):
            self._unplaced.append((value, claim, finding))
        else:
            self._accept(value)

    def _misplaced(self, value: Value, claim: Claim) -> Finding | None:
        nearest = max(
            (each for each in self._named if each[0].start < value.start),
            key=lambda each: each[0].start,
            default=None,
        )
        is_of_its_subject = (
            nearest
            and len(nearest[1]) == 1
            and value.readings[0].value in (amount for _, amount in nearest[1][0].amounts)
        )
        elsewhere = None if is_of_its_subject else misattributed(value, claim, self._text, self._view)
        return elsewhere or under_another_key(value, claim, self._subjects)

    def _work_out_numbers(self) -> None:
        """A total may come before its parts, or be built on another total, so this goes round until stuck."""
        pending = self._unplaced
        for _ in range(3):
            pending = [entry for entry in pending if not self._work_out(*entry)]
        for value, _, finding in pending:
            if finding:
                self._trace.findings.append(finding)
            else:
                self._note(value, False)

    def _work_out(self, value: Value, claim: Claim, misplaced: Finding | None) -> bool:
        if value.start in self._in_wrong_sums:
            return False
        number = value.readings[0]
        nearest = sorted(self._sound[-400:], key=lambda sound: abs(sound[0] - value.start))[:16]
        nearby = [figure for _, figure in sorted(nearest)]
        is_calculation = self._calculates(claim) or number.unit == UNITS["%"]
        if misplaced:
            follows = is_calculation and (
                follows_from_nearby(number, nearby) or follows_from_evidence(number, nearby, self._view)
            )
        else:
            follows = (
                self._is_count(value)
                or time_support.is_span_of_days(number, self._view)
                or is_column_total(number, self._view)
                or ((is_calculation or len(nearby) <= 4) and follows_from_nearby(number, nearby))
                or (is_calculation and follows_from_evidence(number, nearby, self._view))
            )
        if follows:
            self._accept(value)
            self._trace.worked_out.append(value)
        return follows

    def _calculates(self, claim: Claim) -> bool:
        if claim.start not in self._has_cue:
            cue = CALCULATION_CUE.search(self._text, max(claim.start - 40, 0), claim.end)
            self._has_cue[claim.start] = cue is not None
        return self._has_cue[claim.start]

    def _is_count(self, value: Value) -> bool:
        """A whole number no larger than a list in the evidence may count some of its items."""
        number = value.readings[0]
        if number.value == 0:
            return True
        if number.unit is not None or number.precision != 1:
            return False
        sources = self._view.latest(8, "tool", "state")
        sizes = [size for source in sources for size in source.sizes]
        listed = len(re.findall(r"^[ \t]*(?:[-*•]|\d+[.)]) ", self._text, re.M))
        return number.value in (*sizes, listed) or number.value <= min(max([1, *sizes]), 20)

    def _follow_subject(self, claim: Claim, named: list[tuple[Value, list[Record]]]) -> None:
        """A subject carries on to "It ..." and to the lines of detail under it."""
        self._named = named
        if named:
            self._subjects = [record for _, records in named for record in records]
        else:
            gap = self._text[self._subject_end : claim.start]
            is_detail = gap.count("\n") == 1 and re.match(r"[-*•] \W*[\w ]{1,24}\W*:", claim.text)
            if not is_detail and not re.match(r"(?:It|Its|They)\b", claim.text):
                self._subjects = []
        self._subject_end = claim.end

    def _only_record(self) -> list[Record]:
        """With one result that describes one thing, every claim is about that thing."""
        sources = self._view.latest(2, "tool")
        if len(sources) != 1 or not isinstance(sources[0].value, dict):
            return []
        return sources[0].first_record()

    def _accept(self, value: Value) -> None:
        self._trace.supported += 1
        if not is_long_digits(value):
            self._sound.append((value.start, abs(value.readings[0].value)))

    def _note(self, value: Value, support: known.Support) -> None:
        trace = self._trace
        if support:
            trace.supported += 1
        elif support is None:
            trace.undecided += 1
        else:
            explain = len(trace.findings) < _MAX_EXPLAINED
            nearest = (
                nearest_evidence(value.text, self._view, is_number=value.kind == "number")
                if explain
                else None
            )
            trace.findings.append(
                Finding(value.kind, value.text, NOT_IN_EVIDENCE, value.start, value.end, None, nearest)
            )


def _is_distinctive(value: Value) -> bool:
    """Small bare numbers turn up everywhere, so their place in the evidence says nothing."""
    number = value.readings[0]
    return bool(number.value) and (
        number.precision < 1 or (number.unit is not None and number.unit.dimension != "time")
    )
