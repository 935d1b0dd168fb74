"""A Shiryaev-Roberts e-detector for scores from 0 to 1."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from itertools import product
from statistics import fmean
from typing import NamedTuple

from spanscore.score import PASS_MARK, Scale, Score

MIN_BASELINE = 30
ALARM_AT = 1e6
_CLEARS_AT = 1e3
_CEILING = 1e8  # Evidence stops growing here, so that an alarm clears soon after a recovery.
_LEAST_MARGIN = 0.02
_STAKES = (0.05, 0.08, 0.1, 0.2, 0.5)


class Baseline(NamedTuple):
    size: int
    mean: float
    variance: float
    failed: float  # The share under the pass mark.

    @classmethod
    def of(cls, values: list[float]) -> Baseline:
        mean = fmean(values)
        variance = fmean((value - mean) ** 2 for value in values)
        return cls(len(values), mean, variance, fmean(value < PASS_MARK for value in values))


class DriftDetector:
    """Tells when a stream of scores has got worse than a baseline. Higher scores are better.

    The guarantee: while scores are independent, and neither their mean nor their share under 0.5 is worse
    than the baseline's by more than the margin, the chance of any false alarm in the first N scores is at
    most N / 1,000,000. The margin is 0.02, or 2.5 standard errors of the baseline if that is more.
    Turns of one session are not independent, so give one score a session.
    """

    def __init__(self, baseline_scores: Iterable[float | Score | None] | Baseline) -> None:
        if not isinstance(baseline_scores, Baseline):
            values = [value for value in map(_as_number, baseline_scores) if value is not None]
            if len(values) < MIN_BASELINE:
                raise ValueError(
                    f"A baseline needs at least {MIN_BASELINE} scores, and this one has {len(values)}."
                )
            baseline_scores = Baseline.of(values)
        count, mean, variance, failed = baseline_scores
        # Failures among middling scores move the mean little, so they are watched as well.
        self._tolerated = {
            "loss": 1 - mean + _margin(variance, count),
            "failure": failed + _margin(failed * (1 - failed), count),
        }
        self._evidence = dict.fromkeys(product(self._tolerated, _STAKES), 0.0)
        self._has_drifted = False

    def update(self, score: float | Score | None) -> bool:
        """Take the next score. True from when the scores have got worse until they have recovered.

        None and unscored results are skipped.
        """
        value = _as_number(score)
        if value is not None:
            seen = {"loss": 1 - value, "failure": float(value < PASS_MARK)}
            self._evidence = {
                (kind, stake): min(
                    (so_far + 1) * (1 + stake * (seen[kind] / self._tolerated[kind] - 1)), _CEILING
                )
                for (kind, stake), so_far in self._evidence.items()
            }
            threshold = _CLEARS_AT if self._has_drifted else ALARM_AT
            self._has_drifted = sum(self._evidence.values()) / len(self._evidence) >= threshold
        return self._has_drifted

    def _after(self, scores: Iterable[float]) -> bool:
        """What `update` would say after these scores, without taking them."""
        trial = copy.copy(self)
        for score in scores:
            trial.update(score)
        return trial._has_drifted


def _margin(variance: float, count: int) -> float:
    """The added term is one imagined failure, since a small baseline without any proves little."""
    return max(_LEAST_MARGIN, 2.5 * math.sqrt((variance + 1 / count) / count))


def _as_number(score: float | Score | None) -> float | None:
    if isinstance(score, Score):
        score = score.passed if score.scale is Scale.COUNT else score.score
    if score is not None and not 0 <= score <= 1:
        raise ValueError(f"A score is from 0 to 1, not {score}. For a loop count, give whether it passed.")
    return None if score is None else float(score)
