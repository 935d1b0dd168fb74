"""What a text negates, and which way it says that something moved."""

from __future__ import annotations

import re
from collections.abc import Iterator

from spanscore.scorers.groundedness.lexicon import STOP_WORDS
from spanscore.scorers.text import stems, wordset

NEGATIONS = wordset(
    "no not t nothing none nobody never without non neither nor lacks lack lacking cannot "
    "nicht kein keine pas sin"
)
DENYING = NEGATIONS | wordset("fail fails failed unable")
TREND = re.compile(
    r"\b(?:(?P<up>r[io]sen?|rising|increas(?:ed|ing)|gr[eo]wn?|growing|climb(?:ed|ing)|jumped|gained|upward"
    r"|(?:is|are|was|were|went|gone|trending) up|up (?=\W?\d|from))"
    r"|(?P<down>fell|fall(?:en|ing)|dropp(?:ed|ing)|(?:decreas|declin)(?:ed|ing)|shr[au]nk|dipped|downward"
    r"|(?:is|are|was|were|went|gone|trending) down|down (?=\W?\d|from)))\b",
    re.I,
)
_IMPLICITLY_NEGATIVE = re.compile(
    r"prohibit|forbid|exclu|ban|avoid|den[iy]|fail|refus|rather|instead|yet$|out$|needs?$"
    r"|(?:un|dis)(?!der|til|it|c)\w{4}"
)
_REACH = 4


def is_implicitly_negative(word: str) -> bool:
    return _IMPLICITLY_NEGATIVE.match(word) is not None


def denials(said: list[str]) -> Iterator[set[str]]:
    """For each negation, the stems of the content words just after it."""
    for at, word in enumerate(said):
        if word in DENYING:
            yield set(stems(each for each in said[at + 1 : at + 1 + _REACH] if each not in STOP_WORDS))
