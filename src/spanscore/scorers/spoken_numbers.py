"""Numbers and codes in a transcript of speech, as they would be written."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

from text_to_num import alpha2digit

from spanscore.scorers.language import latin_language

_CODES = {"english": "en", "french": "fr", "spanish": "es", "german": "de", "portuguese": "pt"}
_CODES |= {"italian": "it", "dutch": "nl"}

_DIGIT = "zero|one|two|three|four|five|six|seven|eight|nine"
_REPEATED = re.compile(rf"\b(double|triple) ({_DIGIT}|oh?)\b", re.I)
_OH = re.compile(
    rf"\b((?:{_DIGIT}|ten|eleven|twelve|\w+teen|\w+ty) )oh?\b(?![,'’])"
    rf"|\boh(?=(?:[ -]oh){{0,8}}[ -](?:{_DIGIT})\b)",
    re.I,
)
# Small numbers stay words, unless they are part of a code.
_BESIDE_A_LETTER = re.compile(r"\b(?:(?<=\b[B-HJ-Z] )(one|two)\b|(one|two)(?= [B-HJ-Z]\b))")
_SCALE = re.compile(r"(?<=\d) 1((?:000)+)\b")
_SCALES = {3: "thousand", 6: "million", 9: "billion", 12: "trillion"}

_UNIT = r"(dollars?|euros?|pounds?|francs?|rupees?|dólares|pesos|bucks)"
_CENTS = r"(?:cents?|pence|centimes?|centavos?|céntimos?|paise)"
# "41 dollars and 50 cents", and "41 dollars 50" where nothing else is being counted.
_AMOUNT = re.compile(
    rf"\b(\d[\d,]{{0,20}}) {_UNIT},? (?:(?:and|und|et|y|con|e|en) )?(?:(\d\d?|one|two) {_CENTS}\b"
    r"|(\d\d)(?=[.,;!?](?!\d)|$| (?:each|a|per|in|for|and|with|por|al|par|pro)\b))",
    re.I,
)
_HOURS = re.compile(
    r"\b(?:(an?|one|two|\d\d?)( and a half)? hours?(?: and)?(?: (a half|a quarter|\d\d?(?= minutes)))?"
    r"|half an hour)\b",
    re.I,
)

_DASH = re.compile(r"(?<=[A-Z\d]) (?:dash|hyphen) (?=[A-Z\d])")
_PIECE = r"(?:[A-Z]{2,4}|[A-HJ-Z]|\d{1,9})\b(?![.,:]\d|['’]|\.\w)"
_CODE = re.compile(rf"(?<![\w.,:'’$€£-]){_PIECE}(?:[ -]{_PIECE}|, (?=\w\b(?:, \w\b|[.?!]|$)){_PIECE})+")
_YEAR_BEFORE = re.compile(r"(?:\d(?:st|nd|rd|th),?|\b(?:in|of|since|[A-Z][a-z]{2,8}(?: \d\d?)?,?)) $")
_CLOCK_BEFORE = re.compile(r"\b(?:at|until|till|by|from|to|around|um|à|las) $", re.I)
_CLOCK_AFTER = re.compile(
    r" ?(?:[ap]\.? ?m\b|in the (?:morning|afternoon|evening)|tonight|tomorrow|today)", re.I
)
_HALF_OF_DAY = re.compile(r"(?<=\d) ([AP]) ?M\b")
_SIZE_AFTER = re.compile(r"[ -](?:dollar|euro|pound|minute|day|inch)\b")
_MAX_READINGS = 4


def as_digits(text: str, choose: Callable[[Sequence[str]], str] = lambda readings: readings[0]) -> str:
    """`choose` picks among the readings of such words as "seven thirty". The likeliest comes first."""
    said = _REPEATED.sub(lambda match: " ".join([match[2]] * (2 + (match[1].lower() == "triple"))), text)
    for _ in range(2):  # Once more for "oh oh".
        said = _OH.sub(lambda match: f"{match[1] or ''}zero", said)
    language = latin_language(text)
    codes = [_CODES[language]] if language else _CODES.values()
    written = min((alpha2digit(said, code) for code in codes), key=len)
    if written == said:
        return text
    written = _BESIDE_A_LETTER.sub(lambda match: str(_count(match[0])), written)
    written = _SCALE.sub(lambda match: f" {_SCALES.get(len(match[1]), '')}", written)
    written = _HALF_OF_DAY.sub(lambda match: f" {match[1].lower()}m", _AMOUNT.sub(_amount, written))
    return _CODE.sub(lambda code: choose(_readings(code)), _DASH.sub("-", written))


def with_every_reading(text: str) -> str:
    """A user's words, and after them the same with each number in each way that it may be meant."""
    if as_digits(text) == text and not _HOURS.search(text):
        return text
    versions = [as_digits(text, partial(_reading, at)) for at in range(_MAX_READINGS)]
    return "\n".join(dict.fromkeys((text, *versions, _HOURS.sub(_in_minutes, versions[0]))))


def _reading(at: int, readings: Sequence[str]) -> str:
    return readings[min(at, len(readings) - 1)]


def _count(word: str) -> int:
    return int(word) if word.isdigit() else 2 if word.lower() == "two" else 1


def _amount(match: re.Match[str]) -> str:
    return f"{match[1]}.{_count(match[3] or match[4]):02} {match[2]}"


def _in_minutes(match: re.Match[str]) -> str:
    hours, half, rest = (each and each.lower() for each in match.groups())
    minutes = 30 if half or not hours or rest == "a half" else 15 if rest == "a quarter" else int(rest or 0)
    return f"{minutes + (60 * _count(hours) if hours else 0)} minutes"


def _readings(match: re.Match[str]) -> list[str]:
    pieces = re.findall(r"\w+", match[0])
    joined = "".join(pieces)
    if joined.isdigit():
        return _number_readings(match, pieces)
    if joined.isalpha():
        return [joined, match[0]] if len(joined) == len(pieces) else [match[0]]
    parts = re.findall(r"\d+|\D+", joined)
    hyphenated, apart = "-".join(parts), " ".join(parts)
    if pieces[0].isdigit() and len(pieces[-1]) > 1 and pieces[-1].isalpha():
        return [match[0], joined]  # A number and its unit, as in "50 GB".
    return [hyphenated, joined, apart] if "-" in match[0] else [joined, hyphenated, apart]


def _number_readings(match: re.Match[str], groups: list[str]) -> list[str]:
    joined, apart = "".join(groups), ", ".join(groups)
    if "-" in match[0]:
        return [match[0], joined]
    if len(groups) != 2 or len(groups[1]) != 2:
        return [joined, apart]
    if _SIZE_AFTER.match(match.string, match.end()):
        return [apart]  # "Two twenty dollar tickets".
    (first, second), before = groups, match.string[max(match.start() - 16, 0) : match.start()]
    decimal, time = f"{first}.{second}", f"{first}:{second}"
    if first in ("19", "20") and _YEAR_BEFORE.search(before):
        return [joined, decimal, time]
    if int(first) > 24 or int(second) > 59:
        return [decimal, joined, apart]
    is_time = _CLOCK_AFTER.match(match.string, match.end()) or _CLOCK_BEFORE.search(before)
    return [time, decimal, joined, apart] if is_time else [decimal, time, joined, apart]
