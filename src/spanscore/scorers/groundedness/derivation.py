"""Whether a number that is in no evidence can be worked out from it, and whether that may be chance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from spanscore.scorers.evidence.numbers import UNITS, Number
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness import arithmetic, time_support
from spanscore.scorers.groundedness.situation import Situation, share

# Steps of a number's last digit. If such neighbours follow too, nearly anything would.
_DECOYS = (-7, -4, -2, 3, 5, 8)
_FEW_NEARBY = 4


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
        step = max(number.precision, 1.0) if number.value % 1 == 0 else number.precision
        decoys = (abs(number.value) + each * step for each in _DECOYS)
        return share(self._follows(number._replace(value=each)) for each in decoys if each > 0)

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
            or time_support.is_span_of_time(number, view)
            or arithmetic.is_column_total(number, view)
            or arithmetic.follows_from_tables(number, view)
            or arithmetic.follows_from_a_period(
                number, f"{self.around} {Situation.of(view).request}", nearby, view
            )
        )
