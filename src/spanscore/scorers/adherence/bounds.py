"""Reading "at most five", "3 to 5" and their kin."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from spanscore.scorers.adherence.directives import Directive
from spanscore.scorers.adherence.grammar import ANSWER
from spanscore.scorers.adherence.rule import Outcome

_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen twenty"
)
_COUNTS = {word: count for count, word in enumerate(_WORDS.split())}
_COUNTS |= {"thirty": 30, "forty": 40, "fifty": 50, "a hundred": 100, "one hundred": 100, "a single": 1}
_COUNTS |= {"once": 1, "twice": 2, "thrice": 3}
COUNT = rf"\b(?:\d{{1,3}},\d{{3}}|\d{{1,6}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})\b"
# A count or a range. Use it in a pattern that ends with what is counted, and pass the match to `bound_of`.
AMOUNT = (
    rf"(?:(?P<low>{COUNT}) ?(?:-|–|to|or|(?P<and>and)) ?)?(?P<count>{COUNT})(?P<plus>\+| or (?:more|less"
    r"|fewer))?"
)

_BEFORE = {
    "at_most": r"at most|(?:no|not) (?:\w+ )?(?:more|longer) than|up to"
    r"|max(?:imum)?(?: length)?(?: of| is)?:?"
    r"|within|limit\w*\b.{0,40}(?:to|of|is)|keep\b.{0,30} to",
    "at_least": r"at least|(?:no|not) (?:\w+ )?(?:less|fewer|shorter) than|min(?:imum)?(?: length)?(?: of"
    r"| is)?:?",
    "below": r"(?:less|fewer|shorter) than|under|below",
    "above": r"(?:more|longer) than|over|exceed\w*|beyond",
    "about": r"about|around|approximately|roughly|~",
    "exactly": r"exactly|precisely|only|just",
}
_BEFORE_PATTERN = re.compile(
    "(?:" + "|".join(rf"\b(?P<{name}>{words})" for name, words in _BEFORE.items()) + r")(?: a total of)? ?$"
)
_AFTER = re.compile(
    r"(?: long)?,? \(?(?:(?P<at_most>or (?:less|fewer|shorter)|max\w*|at (?:the )?most|limit)"
    r"|(?P<at_least>or (?:more|longer)|minimum|at least))\b(?! (?:of )?\d)"
)


class Bound(NamedTuple):
    low: float
    high: float
    stated: bool = True  # False for a bare count, which is often meant loosely.

    def __str__(self) -> str:
        if self.low == self.high:
            return f"exactly {self.low:g}"
        if self.high == math.inf:
            return f"at least {self.low:g}"
        return f"{self.low:g} to {self.high:g}" if self.low else f"at most {self.high:g}"

    def check(self, *counts: int) -> Outcome:
        """Where there are several ways to count, any one of them may meet the bound."""
        return True if min(counts) <= self.high and max(counts) >= self.low else f"it has {counts[0]}"


def _count(text: str) -> int:
    return _COUNTS[text] if text in _COUNTS else int(text.replace(",", ""))


def bound_of(directive: Directive, match: re.Match[str]) -> Bound | None:
    """The bound around a match of `AMOUNT` in the directive's bare text."""
    bare, count = directive.bare, _count(match["count"])
    start = match.start("low" if match["low"] and (not match["and"] or "between" in bare) else "count")
    if start != match.start("count"):
        # In "keep it to 2-3 sentences", only the top of the range binds.
        is_a_cap = re.search(
            r"\b(?:keep|limit|max\w*|at most|up to|within|no more|than|exceed|under|brief|concise|short)",
            bare,
        )
        return Bound(0 if is_a_cap else _count(match["low"]), count)
    before = _BEFORE_PATTERN.search(bare, max(start - 60, 0), start)
    after = _AFTER.match(bare, match.end())
    relation = before.lastgroup if before else after.lastgroup if after else None
    # In "texts over 500 words", the bound picks the texts.
    picks = (
        before
        and relation == "above"
        and re.search(
            r"\b(?!(?:is|has|contains|includes|responses|answers|appears|words)\b)\w+s $",
            bare[: before.start()],
        )
    )
    # In "no apology beyond one line", it is on that one thing.
    is_on_a_thing = before and re.search(rf"\bno (?!{ANSWER})\w+ $", bare[: before.start()])
    if picks or is_on_a_thing:
        return None
    if match["plus"]:
        relation = "at_most" if match["plus"].endswith(("less", "fewer")) else "at_least"
    if directive.is_negated(before.start() if before else start) and relation in ("above", "below", None):
        if relation is None:
            return None
        relation = "at_most" if relation == "above" else "at_least"
    return {
        "at_most": Bound(0, count),
        "at_least": Bound(count, math.inf),
        "below": Bound(0, count - 1),
        "above": Bound(count + 1, math.inf),
        "about": Bound(count // 2, count * 2),
        "exactly": Bound(count, count),
        None: Bound(count, count, stated=False),
    }[relation]
