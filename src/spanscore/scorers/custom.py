"""Scorers that users write."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from spanscore.config import not_one_of
from spanscore.record.steps import KINDS, BaseStep, Kind
from spanscore.run import Run, Step
from spanscore.score import CUSTOM, Score, Unvouched
from spanscore.scorers import registry
from spanscore.scorers.base import Context, Scorer, awaited
from spanscore.scorers.constants import constants_of

# The built-in scores of the first release, and the other attributes under `spanscore.`. Later built-in
# scores are not added, since a custom scorer may have their name already.
_RESERVED = (
    *("groundedness", "instruction_adherence", "loop_count", "routing", "contains", "regex", "json_schema"),
    *("verdict", "loop", "guard", "tool", "record"),
)
_CAUSE = "The scorer returned a failing score."
_WITHHELD = "The scorer's reason may quote the run, and capture_content is off."


class CustomScorer(Scorer):
    """A user's function of a `Step` and its `Run`. Calling the scorer calls the function."""

    runs_user_code = True

    def __init__(
        self, name: str, kinds: tuple[Kind, ...], function: Callable[[Step, Run], Any], version: str
    ) -> None:
        self.name, self.kinds, self.function, self.version = name, kinds, function, f"{CUSTOM}{version}"
        self._constants = frozenset(constants_of(function)) | {""}

    def __call__(self, step: Step, run: Run) -> Any:
        return self.function(step, run)

    def score(self, step: BaseStep, context: Context) -> Score:
        return self.as_score(awaited(self.function(*context.views(step))))

    def as_score(self, result: object) -> Score:
        """Raises `TypeError` for a result of the wrong type or range."""
        if isinstance(result, Score):
            return self._made_safe(replace(result, name=self.name, scorer=self.version))
        if result is None:
            return Score(self.name, reason="The scorer gave no score.", scorer=self.version)
        if not isinstance(result, int | float) or math.isnan(result) or not 0 <= result <= 1:
            raise TypeError(
                f"Scorer {self.name!r} must return a bool, a number from 0 to 1, a Score or None."
            )
        reason = f"The scorer returned {result}."
        return Score(self.name, float(result), reason=reason, scorer=self.version, cause=_CAUSE)

    def _made_safe(self, score: Score) -> Score:
        """What goes out with capture off is a stated `safe_reason`, or a string in the scorer's own code."""
        is_safe = not isinstance(score.safe_reason, Unvouched) or score.safe_reason in self._constants
        return score._with(
            safe_reason=str(score.safe_reason) if is_safe else _WITHHELD,
            cause=score.cause if score.cause in self._constants else _CAUSE,
            details=tuple(
                each for each in score.details if not isinstance(each[1], str) or each[1] in self._constants
            ),
        )


def scorer(
    name: str, *, on: str | Iterable[str] = "llm", version: str = "1"
) -> Callable[[Callable[[Step, Run], Any]], CustomScorer]:
    """Make a scorer of `function(step, run)`, plain or async. Pass it to `instrument(scorers=[...])`.

    The function returns a bool, a number from 0 to 1, a `Score`, or None for unscored. `on` names the kinds
    of step that it scores. Change `version` when its meaning changes, so that drift starts a new baseline.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", name):
        raise ValueError(
            f'A scorer needs a name in lower snake case, as in @scorer("refund_limit"), not {name!r}.'
        )
    if name in _RESERVED:
        raise ValueError(f"The name {name!r} is taken. Taken names: {', '.join(_RESERVED)}.")
    asked = {on} if isinstance(on, str) else set(on)
    for unknown in asked.difference(KINDS):
        raise ValueError(not_one_of("kind of step", unknown, KINDS))

    def define(function: Callable[[Step, Run], Any]) -> CustomScorer:
        try:
            inspect.signature(function).bind(None, None)
        except TypeError:
            raise TypeError(f"Scorer {name!r} must take two arguments: step and run.") from None
        defined = CustomScorer(name, tuple(kind for kind in KINDS if kind in asked), function, version)
        registry.custom[name] = defined
        return defined

    return define
