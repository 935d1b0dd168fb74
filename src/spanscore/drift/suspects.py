"""What a rise in failures came with. A suspect is beyond chance, but is no proof of a cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import log, sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

from spanscore.drift.rates import Rate, z_above
from spanscore.traits import FIELDS, FINDING, STEP, Trait

_FALSE_ALARM = 0.025  # For all traits together.
_MIN_SESSIONS = 5
_MIN_FAILURES = 3
_AS_LIKELY = 4.0  # Within this much of the best one's z squared, the data cannot tell two traits apart.
_MAX_NAMED = 3


class Session(NamedTuple):
    """`loss` is the share of its turns that failed. `example` is its id, or else that of a trace."""

    loss: float
    traits: frozenset[Trait]
    example: str | None = None


@dataclass
class Period:
    """The failure rate of some sessions, and of those with each trait."""

    whole: Rate = field(default_factory=Rate)
    traits: dict[Trait, Rate] = field(default_factory=dict)

    @classmethod
    def of(cls, sessions: Iterable[Session]) -> Period:
        period = cls()
        for (loss, traits), count in Counter(each[:2] for each in sessions).items():
            rate = Rate(loss * count, count)
            period.add(rate, dict.fromkeys(traits, rate))
        return period

    def add(self, whole: Rate, traits: Mapping[Trait, Rate]) -> None:
        self.whole = self.whole.plus(whole)
        for trait, rate in traits.items():
            self.traits[trait] = self[trait].plus(rate)

    def __getitem__(self, trait: Trait) -> Rate:
        return self.traits.get(trait, Rate())


class Suspect(NamedTuple):
    """The rates of the sessions with a trait, and of the others afterwards.

    For a finding or a step, they are the share of all sessions that fail in that way.
    """

    trait: Trait
    before: Rate
    after: Rate
    others: Rate
    examples: Sequence[str]

    def as_json(self) -> dict[str, Any]:
        rates = {"before": self.before, "after": self.after, "others": self.others}
        return {
            **self.trait._asdict(),
            **{
                key: {"failed": round(rate.failed, 2), "sessions": round(rate.total), "rate": rate.share}
                if rate.total
                else None
                for key, rate in rates.items()
            },
            "examples": list(self.examples),
        }

    def rates(self) -> str:
        before = f", and {self.before} before" if self.before.total else ""
        others = f"; without it, {self.others}" if self.others.total else ""
        return f"{self.after} sessions fail{before}{others}"


def suspects(before: Period, sessions: Sequence[Session]) -> list[Suspect]:
    """The likeliest first, or none if nothing stands out. `sessions` are those since the change."""
    after = Period.of(sessions)
    tried = [
        trait
        for trait, rate in after.traits.items()
        if rate.failed >= _MIN_FAILURES and (rate.total >= _MIN_SESSIONS or trait.field not in FIELDS)
    ]
    bar = NormalDist().inv_cdf(1 - _FALSE_ALARM / max(len(tried), 1))
    circumstances = [trait for trait in tried if trait.field in FIELDS]
    named = _best({trait: _marks_the_failures(trait, before, after, bar) for trait in circumstances})
    named = named or _best({trait: _replaced_the_rest(trait, before, after) for trait in circumstances})
    found = [
        Suspect(
            trait, before[trait], after[trait], after.whole.without(after[trait]), _examples(trait, sessions)
        )
        for trait in named
    ]
    for kind in (FINDING, STEP):
        kinds = {trait: _leads_the_rise(trait, before, after, bar) for trait in tried if trait.field == kind}
        for trait in _best(kinds)[:1]:
            then, now = (Rate(each[trait].failed, each.whole.total) for each in (before, after))
            found.append(Suspect(trait, then, now, Rate(), _examples(trait, sessions)))
    return found


def _best(evidence: Mapping[Trait, float]) -> list[Trait]:
    top, order = max(evidence.values(), default=0), (*FIELDS, FINDING, STEP)
    close = [trait for trait, z in evidence.items() if z > 0 and z**2 >= top**2 - _AS_LIKELY]
    close.sort(key=lambda trait: (-round(evidence[trait], 6), order.index(trait.field), trait.value))
    return close[:_MAX_NAMED]


def _marks_the_failures(trait: Trait, before: Period, after: Period, bar: float) -> float:
    """Its sessions fail more than the others. That explains a rise if it has spread, or got worse itself."""
    now, others = after[trait], after.whole.without(after[trait])
    if (contrast := z_above(now, others)) < bar:
        return 0.0
    if not before.traits:
        return contrast
    then, others_then = before[trait], before.whole.without(before[trait])
    has_spread = z_above(Rate(now.total, after.whole.total), Rate(then.total, before.whole.total)) >= bar
    # Standing out from the others was the first test, so this one need not be as strict.
    has_broken = _z_of_a_steeper_rise(then, now, others_then, others) >= 0.8 * bar
    return contrast if has_spread or has_broken else 0.0


def _z_of_a_steeper_rise(*rates: Rate) -> float:
    """A general rise may add to every rate, or multiply each. So a trait must outrun it in both ways."""
    smoothed = [Rate(each.failed + 0.5, each.total + 1) for each in rates]
    signed = list(zip((-1, 1, 1, -1), smoothed, strict=True))
    added = sum(sign * each.share for sign, each in signed) / sqrt(
        sum(each.share * (1 - each.share) / each.total for each in smoothed)
    )
    multiplied = sum(sign * log(each.share) for sign, each in signed) / sqrt(
        sum((1 - each.share) / each.failed for each in smoothed)
    )
    return min(added, multiplied)


def _replaced_the_rest(trait: Trait, before: Period, after: Period) -> float:
    """A full rollout leaves no others to compare with."""
    is_new = bool(before.traits) and before[trait].total <= 0.2 * before.whole.total
    return float(is_new and after[trait].total >= 0.8 * after.whole.total)


def _leads_the_rise(trait: Trait, before: Period, after: Period, bar: float) -> float:
    """Whether a kind of failure has a larger part in the failures than it had."""
    then, now = (Rate(each[trait].failed, each.whole.failed) for each in (before, after))
    if then.total < _MIN_FAILURES:
        return now.share if now.share >= 0.8 and not then.failed else 0.0
    return z if before.traits and (z := z_above(now, then)) >= bar else 0.0


def _examples(trait: Trait, sessions: Sequence[Session]) -> list[str]:
    failed = sorted(
        (each for each in sessions if each.loss and trait in each.traits), key=lambda each: -each.loss
    )
    return list(dict.fromkeys(each.example for each in failed if each.example))[:3]
