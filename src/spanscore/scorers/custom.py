"""Scorers that users write."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from spanscore.config import not_one_of
from spanscore.jsonlike import leaves
from spanscore.record.steps import KINDS, BaseStep, Kind
from spanscore.run import Run, Step
from spanscore.score import CUSTOM, Score
from spanscore.scorers import registry
from spanscore.scorers.base import Context, Scorer, awaited
from spanscore.scorers.text import words

# The built-in scores of the first release, and the other attributes under `spanscore.`. Later built-in
# scores are not added, since a custom scorer may have their name already.
_RESERVED = (
    *("groundedness", "instruction_adherence", "loop_count", "routing", "contains", "regex", "json_schema"),
    *("verdict", "loop", "guard", "tool", "record"),
)


class CustomScorer(Scorer):
    """A user's function of a `Step` and its `Run`. Calling the scorer calls the function."""

    runs_user_code = True

    def __init__(
        self, name: str, kinds: tuple[Kind, ...], function: Callable[[Step, Run], Any], version: str
    ) -> None:
        self.name, self.kinds, self.function, self.version = name, kinds, function, f"{CUSTOM}{version}"

    def __call__(self, step: Step, run: Run) -> Any:
        return self.function(step, run)

    def score(self, step: BaseStep, context: Context) -> Score:
        view, run = context.views(step)
        return self.as_score(awaited(self.function(view, run)), run)

    def as_score(self, result: object, run: Run) -> Score:
        """Raises `TypeError` for a result of the wrong type or range."""
        if isinstance(result, Score):
            stated = result.safe_reason != result.reason
            safe = result.safe_reason if stated else _without_content(result.reason, run)
            return replace(result, name=self.name, scorer=self.version, safe_reason=safe)
        if result is None:
            return Score(self.name, reason="The scorer gave no score.", scorer=self.version)
        if not isinstance(result, int | float) or math.isnan(result) or not 0 <= result <= 1:
            raise TypeError(
                f"Scorer {self.name!r} must return a bool, a number from 0 to 1, a Score or None."
            )
        reason, cause = f"The scorer returned {result}.", "The scorer returned a failing score."
        return Score(self.name, float(result), reason=reason, scorer=self.version, cause=cause)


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


def _without_content(reason: str, run: Run) -> str:
    """A user's reason may quote the run. It is exported without capture only if it shares no word with it."""
    said = {word for word in words(reason) if len(word) > 3 or not word.isascii() or word.isdigit()}
    if not said:
        return reason
    content = [
        run.user_message,
        run.state,
        [[each.args, each.result, each.text, each.instruction] for each in run.steps],
    ]
    quotes = any(not said.isdisjoint(words(str(value))) for _, value in leaves(content))
    return "The scorer's reason may quote the run, and capture_content is off." if quotes else reason
