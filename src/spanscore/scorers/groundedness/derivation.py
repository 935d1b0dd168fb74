"""Whether a number that is in no evidence can be worked out from it, and whether that may be chance."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from operator import mul

from spanscore.scorers.evidence.numbers import UNITS, Number
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness import arithmetic, time_support
from spanscore.scorers.groundedness.situation import Situation, share

# Steps of a number's last digit. If such neighbours follow too, nearly anything would.
_DECOYS = (-7, -4, -2, 3, 5, 8)
_FEW_NEARBY = 4
_FACTORS = (2, 60, 100, 1000)


@dataclass
class Derivation:
    """`nearby` are the sound numbers near it in the text, and `around` the words."""

    nearby: Sequence[float]
    around: str
    view: View
    is_misplaced: bool  # Another record has the number, so only a stated calculation excuses it.

    def luck(self, number: Number) -> float | None:
        """None if the number does not follow. Else the share of its neighbours that would follow as well."""
        if not self._follows(number):
            return None
        return share(self._follows(number._replace(value=each)) for each in _decoys(number))

    def _follows(self, number: Number) -> bool:
        view, nearby = self.view, self.nearby
        is_calculation = number.unit == UNITS["%"] or arithmetic.CALCULATION_CUE.search(self.around)
        if is_calculation and (
            arithmetic.follows_from_nearby(number, nearby)
            or arithmetic.follows_from_evidence(number, nearby, view)
        ):
            return True
        return not self.is_misplaced and (
            (len(nearby) <= _FEW_NEARBY and arithmetic.follows_from_nearby(number, nearby))
            or time_support.is_span_of_days(number, view)
            or time_support.is_an_age(number, self.around, view)
            or time_support.is_span_of_time(number, view)
            or time_support.is_hours_and_minutes(number, view)
            or arithmetic.follows_from_a_quantity(number, view)
            or arithmetic.is_column_total(number, view)
            or arithmetic.follows_from_tables(number, view)
            or arithmetic.follows_from_a_period(
                number, f"{self.around} {Situation.of(view).request}", nearby, view
            )
        )


def loose_derivation(number: Number, nearby: Sequence[float], view: View) -> dict[str, float]:
    """Features of a wider search, of one or two operations on a few numbers. It finds much by chance."""
    pool = {*nearby[-6:], *(arithmetic.small_pool(view) or ())}
    pool |= {each.value for source in view.latest(1, "user") for each in source.numbers[:4]}
    pool = {each for each in pool if 0 < each < 1e12} - {abs(number.value)}
    terms = [each for each in nearby[-5:] if each]
    balances = {abs(sum(map(mul, signs, terms))) for signs in product((1, -1), repeat=len(terms))}
    scaled = {each * factor**power for each in pool for factor in _FACTORS for power in (1, -1)}
    once = sorted(balances.union(scaled, *(_results(*pair) for pair in product(pool, pool))))

    def is_reached(value: float, slack: float) -> bool:
        at = bisect_left(once, value - slack)
        return at < len(once) and once[at] <= value + slack

    def steps_to(value: float) -> int:
        slack = number.precision / 2
        if is_reached(value, slack):
            return 1
        undone = (
            pair
            for each in pool
            for pair in (
                (abs(value - each), slack),
                (value + each, slack),
                (value / each, slack / each),
                (value * each, slack * each),
            )
        )
        return 2 if any(is_reached(*pair) for pair in undone) else 3

    steps = steps_to(abs(number.value))
    luck = share(steps_to(each) <= steps for each in _decoys(number))
    return {
        "surprise": (1 - luck) / steps if steps < 3 else 0,
        "steps": steps,
        "few_numbers": 0 < len(pool) <= 8,
    }


def _results(one: float, other: float) -> tuple[float, ...]:
    part = one * other / 100
    percentages = (part, one + part, abs(one - part)) if other < 100 else ()
    return one + other, abs(one - other), one * other, one / other, *percentages


def _decoys(number: Number) -> list[float]:
    step = max(number.precision, 1.0) if number.value % 1 == 0 else number.precision
    return [decoy for each in _DECOYS if (decoy := abs(number.value) + each * step) > 0]
