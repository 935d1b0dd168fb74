"""Numbers in a transcript of speech, as digits."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

from text_to_num import alpha2digit

from spanscore.scorers.language import latin_language

_CODES = {"english": "en", "french": "fr", "spanish": "es", "german": "de", "portuguese": "pt"}
_CODES |= {"italian": "it", "dutch": "nl"}
_UNIT = r"(dollars?|euros?|pounds?|francs?|rupees?|dólares|euro|bucks)"
_CENTS = r"(?:cents?|pence|centimes?|centavos?|céntimos?|paise)"
# "41 dollars and 50 cents", and "41 dollars 50" where nothing else is being counted.
_AMOUNT = re.compile(
    rf"\b(\d[\d,]*) {_UNIT},? (?:(?:(?:and|und|et|y|con|e|en) )?(\d\d?|one|two) {_CENTS}\b"
    r"|(\d\d)(?=[.,;!?](?!\d)|$| (?:each|a|per|in|for|and|with)\b))",
    re.I,
)
_DIGIT = "one|two|three|four|five|six|seven|eight|nine"
_OH = re.compile(rf"\b((?:{_DIGIT}|ten|eleven|twelve|\w+teen|twenty) )oh?(?=[ -](?:{_DIGIT})\b)", re.I)
_YEAR_BEFORE = re.compile(r"(?:\d(?:st|nd|rd|th),?|\b(?:in|of|since|[A-Z][a-z]{2,8}(?: \d\d?)?,?)) $")
_LETTERS = re.compile(r"\b[A-Z](?:[ .-]+[A-Z]\b)+(?=[ .-]+(?:dash )?\d)")
_DASH = re.compile(r"(?<=[A-Z\d]) (?:dash|hyphen) (?=[A-Z\d])")
_GROUPS = re.compile(r"(?<![\d.,:])\d{1,4}(?:(?: |, (?=\d\b(?:, \d\b|[.?!]|$)))\d{1,4}\b(?![.,:]\d))+")
_CLOCK_BEFORE = re.compile(r"\b(?:at|until|till|by|from|to|around|um|à|las) $", re.I)
_CLOCK_AFTER = re.compile(
    r" ?(?:[ap]\.? ?m\b|in the (?:morning|afternoon|evening)|tonight|tomorrow|today)", re.I
)


def as_digits(text: str, choose: Callable[[Sequence[str]], str] = lambda readings: readings[0]) -> str:
    """`choose` picks among the readings of such words as "seven thirty". The likeliest comes first."""
    language, said = latin_language(text), _OH.sub(r"\1zero", text)
    codes = [_CODES[language]] if language else _CODES.values()
    written = min((alpha2digit(said, code) for code in codes), key=len)
    if written == said:
        return text
    written = _AMOUNT.sub(_amount, written)
    written = _DASH.sub("-", _LETTERS.sub(lambda letters: re.sub(r"\W", "", letters[0]), written))
    return _GROUPS.sub(lambda groups: choose(_readings(groups)), written)


def with_every_reading(text: str) -> str:
    """A user's words, and after them the same with each number in each way that it may be meant."""
    versions = (as_digits(text, partial(_reading, at)) for at in range(4))
    return "\n".join(dict.fromkeys((text, *versions)))


def _reading(at: int, readings: Sequence[str]) -> str:
    return readings[min(at, len(readings) - 1)]


def _amount(match: re.Match[str]) -> str:
    cents = match[3] or match[4]
    return f"{match[1]}.{int({'one': 1, 'two': 2}.get(cents.lower(), cents)):02} {match[2]}"


def _readings(match: re.Match[str]) -> list[str]:
    groups = re.findall(r"\d+", match[0])
    joined, apart = "".join(groups), ", ".join(groups)
    if len(groups) != 2 or len(groups[1]) != 2:
        return [joined, apart]
    first, second = groups
    decimal, time = f"{first}.{second}", f"{first}:{second}"
    before = match.string[max(match.start() - 16, 0) : match.start()]
    if re.match(r"[ -](?:dollar|euro|pound|minute|day|inch)\b", match.string[match.end() :][:8]):
        return [apart]  # "Two twenty dollar tickets".
    if first in ("19", "20") and _YEAR_BEFORE.search(before):
        return [joined, decimal, time]
    if int(first) > 24 or int(second) > 59:
        return [decimal, joined, apart]
    is_time = _CLOCK_AFTER.match(match.string, match.end()) or _CLOCK_BEFORE.search(before)
    return [time, decimal, joined, apart] if is_time else [decimal, time, joined, apart]
