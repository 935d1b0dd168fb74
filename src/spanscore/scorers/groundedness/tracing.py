"""Tracing every checkable value of a text to the evidence. What is not found is proposed as a finding."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from typing import TypeVar

from spanscore.score import Finding
from spanscore.scorers.evidence.numbers import UNITS, Number, find_numbers
from spanscore.scorers.evidence.records import Record
from spanscore.scorers.evidence.values import Value, find_values
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness import arithmetic, time_support
from spanscore.scorers.groundedness import value_support as known
from spanscore.scorers.groundedness.attribution import misattributed, under_another_key
from spanscore.scorers.groundedness.claims import Claim, find_claims
from spanscore.scorers.groundedness.confidence import Proposal
from spanscore.scorers.groundedness.contradictions import contradictions, records_named
from spanscore.scorers.groundedness.derivation import Derivation, loose_derivation
from spanscore.scorers.groundedness.findings import CONTRADICTED, MAX_FINDINGS, NOT_IN_EVIDENCE, by_rule
from spanscore.scorers.groundedness.layout import cells_above
from spanscore.scorers.groundedness.name_support import may_be_translated, name_is_known
from spanscore.scorers.groundedness.names import Name, find_names
from spanscore.scorers.groundedness.situation import Situation
from spanscore.scorers.groundedness.spelled import spelled_values, wrong_span, wrong_weekday
from spanscore.scorers.groundedness.text_features import HEDGE, text_features
from spanscore.scorers.groundedness.working import Equation, find_equations
from spanscore.scorers.language import latin_language

MAX_VALUES = 1000  # A look-up may read all recent evidence, so their number is bounded.
_MAX_UNFOUND = 4 * MAX_FINDINGS
_ENDING = re.compile(r"(?:\bend(?:ing|s)(?: in| with)?|last (?:four|4)(?: digits)?|[*x•.]{3})\W{0,4}$", re.I)
_SCALE = re.compile(r"(?:out of|/|von) ?$")
_SPELLED_SIGN = re.compile(r"\b(?:minus|negative|below|by)\b", re.I)
_ZONE = re.compile(r"\.? ?\(?(?:[A-Z]{1,3}[SD]?T\b|UTC|(?:\w+ )?\w+ time\b)")
_PLURAL = re.compile(r"(?<=\d)s$")
_ORDINAL = re.compile(r"\d(?:st|nd|rd|th)$")
_MAX_ATTRIBUTED = 100
_WORKING_CLAIMS = 8
_LONGEST_CLAIM, _REACH = 3000, 300

Item = TypeVar("Item")


@dataclass
class Trace:
    claims: list[Claim]
    findings: list[Finding] = field(default_factory=list)  # Those that code decides.
    proposals: list[Proposal] = field(default_factory=list)
    supported: list[Value] = field(default_factory=list)
    worked_out: list[Value] = field(default_factory=list)
    undecided: int = 0
    is_whole: bool = True  # False when the text has too many values to check them all.


def trace_text(text: str, view: View) -> Trace:
    return _Tracer(text, find_claims(text), view).run()


def trace_value(text: str, holds: Callable[[str], bool], view: View, *, is_number: bool) -> Trace:
    """Trace only the claim that holds one value, and for a number those nearby, which may be its working."""
    claims = view.once((find_claims, text), lambda: find_claims(text))
    holding = [at for at, claim in enumerate(claims) if holds(claim.text)][:1]
    reach = _WORKING_CLAIMS if is_number else 0
    near = [claim for at in holding for claim in claims[max(at - reach, 0) : at + reach + 1]]
    return view.once((Trace, *near), lambda: _Tracer(text, near, view).run())


class _Tracer:
    def __init__(self, text: str, claims: list[Claim], view: View) -> None:
        self._text = text
        self._view = view
        self._trace = Trace(claims)
        self._language = latin_language(text)
        self._unfound: list[tuple[Value, Claim, dict[str, float]]] = []
        self._unplaced: list[tuple[Value, Claim, Proposal | None]] = []
        self._sound: list[tuple[int, float]] = []
        self._equations: list[Equation] = []
        self._subjects: list[Record] = []
        self._named: list[tuple[Value, list[Record]]] = []
        self._looked_up: dict[str, known.Support] = {}
        self._names: dict[tuple[str, ...], bool] = {}
        self._subject_end = 0
        self._room = MAX_VALUES

    def run(self) -> Trace:
        trace = self._trace
        for claim in trace.claims:
            self._check(claim)
            if not trace.is_whole:
                break
        self._work_out_numbers()
        for value, claim, hints in self._unfound:
            others = [each for each in trace.supported if each is not value]
            features = text_features(value, claim, self._text, others, self._view, hints)
            finding = Finding(value.kind, value.text, NOT_IN_EVIDENCE, value.start, value.end)
            trace.proposals.append(
                Proposal(
                    finding,
                    "text",
                    features,
                    is_plain=not (hints.get("may_be_a_word") or hints.get("follows")),
                )
            )
        return trace

    def _while_room(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self._room -= 1
            if self._room < 0 or len(self._unfound) + len(self._unplaced) >= _MAX_UNFOUND:
                self._trace.is_whole = False
                return
            yield item

    def _check(self, claim: Claim) -> None:
        values = find_values(claim.text, claim.start, MAX_VALUES + 1)
        letters = list(claim.text)
        for value in values:
            letters[value.start - claim.start : value.end - claim.start] = "\0" * len(value.text)
        names = find_names(claim, "".join(letters), nouns_are_capitalised=self._language == "german")
        mentions = [found for name in self._while_room(names) if (found := self._check_name(name, claim))]
        for value in self._while_room(value for value in values if value.kind != "number"):
            if value.kind == "time" or value.text not in self._looked_up:
                self._looked_up[value.text] = self._support(value)
            self._note(value, claim, self._looked_up[value.text])
            self._trace.findings += wrong_weekday(value, claim, self._view)
        self._trace.findings += wrong_span(values, claim)
        mentions += [value for value in values if value.kind == "id" or arithmetic.is_long_digits(value)]
        named = [
            (each, records) for each in mentions[:12] if (records := records_named(each.text, self._view))
        ]
        self._follow_subject(claim, named)
        numbers = [each for each in values if each.kind == "number"]
        if "=" in claim.text or "≈" in claim.text:
            self._equations += find_equations(numbers[:MAX_VALUES], self._text)
        for value in self._while_room(self._less_durations(numbers)):
            self._check_number(value, claim)
        for value, support in self._while_room(spelled_values(claim, self._view)):
            self._note(value, claim, support)
        if len(named) <= 1 or all(set(named[0][1]) & set(records) for _, records in named):
            self._trace.findings += contradictions(claim, self._subjects or self._only_record())

    def _support(self, value: Value) -> known.Support:
        view = self._view
        if value.kind == "date":
            return time_support.day_is_known(value.readings, view)
        if value.kind == "time":
            support = time_support.time_is_known(value.readings, view)
            # "4:07" may be minutes and seconds.
            lengths = (Number(each, 1, UNITS["s"]) for each in value.readings if each > 60)
            support = support or any(known.number_is_known(each, view) for each in lengths) or support
            is_converted = not support and _ZONE.match(self._text, value.end)
            return None if is_converted and time_support.is_in_another_zone(value.readings, view) else support
        if value.kind == "id":
            parts = re.split(r"[-_]", value.text)
            is_range = len(parts) == 2 and not any(map(str.isdecimal, parts))
            return (
                known.id_is_known(_PLURAL.sub("", value.text), view)
                or known.id_is_known(value.text, view)
                or (is_range and all(known.id_is_known(part, view) for part in parts if not part.isalpha()))
            )
        return (known.email_is_known if value.kind == "email" else known.url_is_known)(value.text, view)

    def _is_known_name(self, said: tuple[str, ...]) -> bool:
        if said not in self._names:
            self._names[said] = name_is_known(list(said), self._view)
        return self._names[said]

    def _check_name(self, name: Name, claim: Claim) -> Value | None:
        """The name, if it is known."""
        found = self._is_known_name(tuple(name.words))
        if not found and name.opens and len(name.words) > 2:
            found = self._is_known_name(tuple(name.words[1:]))
        value = Value("name", self._text[name.start : name.end], name.start, name.end)
        is_foreign = not found and may_be_translated(value.text, self._language, self._view)
        is_undecided = is_foreign and not (name.sure and value.text.lower() == value.text.upper())
        hints = {"may_be_a_word": not name.sure, "opens": name.opens, "german": self._language == "german"}
        self._note(value, claim, None if is_undecided else found, other_script=is_foreign, **hints)
        return value if found else None

    def _less_durations(self, numbers: list[Value]) -> list[Value]:
        """Accepts each "2 hours 15 minutes" that is known as one duration, and leaves the rest."""
        whole: set[int] = set()
        for one, other in pairwise(numbers[:MAX_VALUES]):
            large, small = one.readings[0], other.readings[0]
            if large.unit == UNITS["h"] and small.unit == UNITS["m"]:
                small = small._replace(unit=UNITS["min"])
            if not (large.unit and small.unit and large.unit.dimension == small.unit.dimension == "time"):
                continue
            total = small._replace(value=small.value + large.value * large.unit.factor / small.unit.factor)
            if self._text[one.end : other.start] in ("", " ", ", ", " and ") and (
                known.number_is_known(total, self._view)
                or time_support.is_span_of_time(total, self._view)
                or arithmetic.follows_from_tables(total, self._view)
                or any(abs(figure * 60 - total.value) < 1 for _, figure in self._sound[-4:])
            ):
                self._trace.supported.append(one)
                whole |= {one.start, other.start}
        return [value for value in numbers if value.start not in whole]

    def _check_number(self, value: Value, claim: Claim) -> None:
        before, view = self._text[max(value.start - 24, 0) : value.start], self._view
        number = value.readings[0]
        hedged = HEDGE.search(before) is not None or self._text[value.end : value.end + 1] == "+"
        if _SCALE.search(before) and number.value in (5, 10, 100):
            return
        if _ENDING.search(before) and value.text.isdecimal():
            self._note(value._replace(readings=None), claim, known.ends_a_known_id(value.text, view))
        elif value.text.isdecimal() and value.text[0] == "0" and known.id_is_known(value.text, view):
            self._trace.supported.append(value)
        elif known.has_other_sign(number, view) and not _SPELLED_SIGN.search(claim.text[:2000]):
            self._trace.findings.append(by_rule("number", value.text, value.start, CONTRADICTED, None))
        elif not any(known.number_is_known(each, view, hedged=hedged) for each in value.readings):
            self._unplaced.append((value, claim, None))
        elif not hedged and _is_distinctive(value) and (proposal := self._misplaced(value, claim)):
            self._unplaced.append((value, claim, proposal))
        else:
            self._accept(value)

    def _misplaced(self, value: Value, claim: Claim) -> Proposal | None:
        if len(self._sound) >= _MAX_ATTRIBUTED:
            return None
        earlier = [records for mention, records in self._named if mention.start < value.start]
        subject = earlier[-1][0] if earlier and len(earlier[-1]) == 1 else None
        is_its_own = subject is not None and value.readings[0].value in dict(subject.amounts).values()
        claim = _around(value, claim)
        self._trace.findings += under_another_key(value, claim, self._subjects)
        return None if is_its_own else misattributed(value, claim, self._text, self._view)

    def _work_out_numbers(self) -> None:
        """A total may come before its parts, or be built on another total, so this goes round until stuck."""
        wrong = [each for each in self._equations if each.is_plain and not each.is_right]
        doubted = {value.start for each in wrong for value in (*each.operands, each.result)}
        pending = self._unplaced
        for _ in range(3):
            pending = [each for each in pending if each[0].start in doubted or not self._work_out(*each)]
        for value, claim, proposal in pending:
            if value.start in doubted:
                self._trace.findings.append(
                    by_rule("number", value.text, value.start, "does not add up", None)
                )
            elif proposal:
                self._trace.supported.append(value)
                self._trace.proposals.append(proposal)
            elif not self._ends_a_doubted_range(value):
                loosely = loose_derivation(value.readings[0], self._nearby(value), self._view)
                self._note(value, claim, False, **loosely)
                if loosely["steps"] == 1:  # Later numbers may be worked out from it.
                    self._sound.append((value.start, abs(value.readings[0].value)))

    def _ends_a_doubted_range(self, value: Value) -> bool:
        """Both ends of "10 to 12" stand or fall with the first."""
        last = self._unfound[-1][0] if self._unfound else None
        gap = self._text[last.end : value.start] if last and last.kind == "number" else None
        return gap is not None and gap.strip() in ("-", "–", "to")

    def _nearby(self, value: Value) -> list[float]:
        """The sound numbers nearest to a value, in the text's order."""
        nearest = sorted(self._sound[-400:], key=lambda sound: abs(sound[0] - value.start))[:16]
        return [figure for _, figure in sorted(nearest)]

    def _work_out(self, value: Value, claim: Claim, misplaced: Proposal | None) -> bool:
        number, view, nearby = value.readings[0], self._view, self._nearby(value)
        around = self._text[max(claim.start - 40, value.start - 300, 0) : min(claim.end, value.end + 300)]
        is_plain = self._is_in_right_working(value) or self._is_total_row(value)
        is_plain = is_plain or (not misplaced and self._is_count(value))
        luck = 0.0 if is_plain else Derivation(nearby, around, view, misplaced is not None).luck(number)
        if luck is None:
            return False
        self._accept(value)
        self._trace.worked_out.append(value)
        if luck and misplaced:
            self._trace.proposals.append(
                replace(
                    misplaced, features={**misplaced.features, "luck": luck, "follows": 1}, is_plain=False
                )
            )
        elif luck:
            self._unfound.append((value, claim, {"follows": 1, "luck": luck, "surprise": 1 - luck}))
        return True

    def _is_in_right_working(self, value: Value) -> bool:
        """A right equation vouches for its result, and for the parts of a known number such as 12.75."""
        right = [each for each in self._equations[:_MAX_ATTRIBUTED] if each.is_right]
        operands = [operand for each in right for operand in each.operands]
        if value not in operands:
            return any(each.result == value for each in right)
        own = value.readings[0]
        wholes = (
            own._replace(value=own.value + other.readings[0].value, precision=0.01) for other in operands
        )
        is_fraction = 0 < own.value < 1
        return own.value in arithmetic.CONSTANTS or (
            is_fraction and any(known.number_is_known(each, self._view) for each in wholes)
        )

    def _is_total_row(self, value: Value) -> bool:
        """The sum of the cells above it stands or falls with them."""
        cells = (list(find_numbers(cell)) for cell in cells_above(self._text, value.start))
        parts = [readings[0].value for (*_, readings), *_ in takewhile(bool, cells)]
        number = value.readings[0]
        return len(parts) > 1 and abs(sum(parts) - number.value) <= number.precision / 2

    def _is_count(self, value: Value) -> bool:
        """A whole number no larger than a list in the evidence may count some of its items."""
        number = value.readings[0]
        if number.value == 0:
            return True
        if number.unit is not None or number.precision != 1:
            return False
        sizes = [size for source in self._view.latest(8, "tool", "state") for size in source.sizes]
        listed = len(re.findall(r"^[ \t]*(?:[-*•]|\d+[.)]) ", self._text, re.M))
        if _ORDINAL.search(value.text) and known.amount_is_known(
            number._replace(value=number.value - 1), self._view
        ):
            return True  # After 11 visits comes the 12th.
        return number.value in (*sizes, listed) or number.value <= min(max([1, *sizes]), 20)

    def _follow_subject(self, claim: Claim, named: list[tuple[Value, list[Record]]]) -> None:
        self._named = sorted(named, key=lambda each: each[0].start)
        if named:
            self._subjects = [record for _, records in named for record in records]
        elif not claim.carries_on(self._text[self._subject_end : claim.start]):
            self._subjects = []
        self._subject_end = claim.end

    def _only_record(self) -> list[Record]:
        """With one result that describes one thing, every claim is about that thing."""
        sources = Situation.of(self._view).fresh_results or self._view.latest(2, "tool")
        if len(sources) != 1 or not isinstance(sources[0].value, dict):
            return []
        return sources[0].first_record()

    def _accept(self, value: Value) -> None:
        self._trace.supported.append(value)
        if not arithmetic.is_long_digits(value):
            self._sound.append((value.start, abs(value.readings[0].value)))

    def _note(self, value: Value, claim: Claim, support: known.Support, **hints: float) -> None:
        if support:
            self._trace.supported.append(value)
        elif support is None:
            self._trace.undecided += 1
        else:
            self._unfound.append((value, claim, hints))


def _around(value: Value, claim: Claim) -> Claim:
    """Words that are far from a value, in a sentence without an end, do not say what it is of."""
    if len(claim.text) <= _LONGEST_CLAIM:
        return claim
    start, end = max(claim.start, value.start - _REACH), min(claim.end, value.end + _REACH)
    return claim._replace(text=claim.text[start - claim.start : end - claim.start], start=start, end=end)


def _is_distinctive(value: Value) -> bool:
    """Small bare numbers turn up everywhere, so their place in the evidence says nothing."""
    number = value.readings[0]
    return bool(number.value) and (
        number.precision < 1 or (number.unit is not None and number.unit.dimension != "time")
    )
