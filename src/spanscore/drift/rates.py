"""Failure rates, and whether two of them differ by more than chance."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import comb, copysign, exp, lgamma, log, sqrt
from typing import NamedTuple

_Z_95 = 1.96


class Rate(NamedTuple):
    """`failed` need not be whole, since a session counts as the share of its turns that failed."""

    failed: float = 0
    total: float = 0

    @property
    def share(self) -> float:
        return self.failed / self.total if self.total else 0.0

    def plus(self, other: Rate) -> Rate:
        return Rate(self.failed + other.failed, self.total + other.total)

    def without(self, part: Rate) -> Rate:
        return Rate(max(self.failed - part.failed, 0), max(self.total - part.total, 0))

    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        if not self.total:
            return 0.0, 1.0
        pull = _Z_95**2 / self.total
        half = sqrt(pull * self.share * (1 - self.share) + pull**2 / 4)
        return max((self.share + pull / 2 - half) / (1 + pull), 0), min(
            (self.share + pull / 2 + half) / (1 + pull), 1
        )

    def __str__(self) -> str:
        return f"{self.share:.1%} of {self.total:,.0f}" if self.total else "-"


def total_of(rates: Iterable[Rate]) -> Rate:
    return Rate(*map(sum, zip(Rate(), *rates, strict=True)))


def as_independent(sessions: Sequence[Rate]) -> Rate:
    """The sessions' rate, on as many independent runs as they are worth. A session's turns fail together."""
    both = total_of(sessions)
    if len(sessions) < 2:
        return Rate(both.share, len(sessions))
    # The jackknife's variance, which one long session cannot hide in.
    spread = sum((both.without(each).share - both.share) ** 2 for each in sessions)
    least = both.total**2 / sum(each.total**2 for each in sessions)
    worth = min(max(both.share * (1 - both.share) / spread if spread else 0, least), both.total)
    return Rate(both.share * worth, worth)


def z_above(one: Rate, other: Rate) -> float:
    """By how many standard deviations the first is higher, by the likelihood ratio."""
    if not (one.total and other.total):
        return 0.0
    gain = _log_likelihood(one) + _log_likelihood(other) - _log_likelihood(one.plus(other))
    return copysign(sqrt(2 * max(gain, 0)), one.share - other.share)


def _log_likelihood(rate: Rate) -> float:
    return sum(
        count * log(count / rate.total) for count in (rate.failed, rate.total - rate.failed) if count > 0
    )


def chance_of_rise(old: Rate, new: Rate) -> float:
    """Fisher's exact test, one-sided."""
    old_total, new_total, failed = round(old.total), round(new.total), round(new.failed)
    both = round(old.failed) + failed
    every = _log_choose(old_total + new_total, both)
    return min(
        sum(
            exp(_log_choose(new_total, count) + _log_choose(old_total, both - count) - every)
            for count in range(failed, min(both, new_total) + 1)
        ),
        1.0,
    )


def _log_choose(total: int, count: int) -> float:
    return lgamma(total + 1) - lgamma(count + 1) - lgamma(total - count + 1)


def chance_of_flips(worse: int, better: int) -> float:
    """The sign test, one-sided."""
    return float(sum(comb(worse + better, count) for count in range(better + 1)) / 2 ** (worse + better))
