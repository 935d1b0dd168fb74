"""Parsing the few bytes of JSON text around a hit."""

from __future__ import annotations

import re
from functools import lru_cache

from spanscore.scorers.evidence.dates import Day, find_dates, find_times
from spanscore.scorers.evidence.numbers import FRAGMENT, UNITS, Number, Unit, find_numbers
from spanscore.scorers.text import key_words

UNSTATED = "unstated"  # The unit under a key such as `duration`, which gives only the dimension.
_MEASURES = {"time": "time", "duration": "time", "distance": "length"}
_REACH = 36
_EDGE = re.compile(r'"|\\[nrt"\\]')
_JSON_NUMBER = re.compile(rb"\d{1,30}(?:\.\d+)?(?:e[-+]?\d\d?)?(?!\d)")
_BETWEEN_STRINGS = re.compile(rb"(?:[-+\d.,:e\[\]{}]|null|true|false)*")
_STAMP = re.compile(r"\b[A-Z]{1,6}-\d{3,18}\b|\d{4}-\d\d-\d\d|(?<!\d)\d\d?:\d\d(?::\d\d)?(?!\d)")
_DIGITS = re.compile(r"\d{1,18}(?:\.\d{1,9})?")
_CSV_CELL = re.compile(r"(?:^|(?<=\S,)|(?<=\S,-))(?!\d{3}(?:,|$))\d{1,18}(?:\.\d{1,18})?(?=,\S|$)")
_RELATIONS = ("before", "after", "ahead", "ago", "late", "early", "left", "remaining")
_BETWEEN_DAYS = r"(?: ?[-–] ?| (?:to|through|thru|until|till|and|or|bis|al|au|tot)(?: the)? )"
_DAY_RANGE = re.compile(rf"\b([A-Za-z]{{3,9}}\.? )\d\d?(?:st|nd|rd|th)?{_BETWEEN_DAYS}(\d\d?)(?!\d)")
_DAY_BEFORE_RANGE = re.compile(
    r"(?<![\d:./-])(\d\d?)(?:st|nd|rd|th|\.)?" + _BETWEEN_DAYS + r"\d\d?(?:st|nd|rd|th|\.)?"
    r"( (?:of )?[^\W\d]{3,9}(?: \d{4})?)"
)


def window(raw: bytes, offset: int, reach: int = _REACH) -> tuple[str, int]:
    """The text around an offset, within its string and its line, and the offset in that text."""
    before = _EDGE.split(raw[max(offset - reach, 0) : offset].decode(errors="ignore"))[-1]
    after = _EDGE.split(raw[offset : offset + reach + 12].decode(errors="ignore"), 1)[0]
    return before + after, len(before)


def numbers_at(raw: bytes, offset: int) -> list[Number]:
    """The readings of the number whose digits are at an offset."""
    quote = raw.rfind(b'"', 0, offset)
    if _is_outside_strings(raw, quote, offset):
        number = _JSON_NUMBER.match(raw, offset)
        if number is None or raw[offset - 1 : offset] in (b".", b"e"):
            return []
        key = raw[raw.rfind(b'"', 0, quote) + 1 : quote] if raw[quote + 1 : quote + 2] == b":" else b""
        sign = -1 if raw[offset - 1 : offset] == b"-" else 1
        return [Number(sign * float(number[0]), 0, unit_in(key[-120:].decode(errors="ignore")))]
    return _written_at(*window(raw, offset))


def _is_outside_strings(raw: bytes, quote: int, offset: int) -> bool:
    if quote < 0:
        return True
    closes = raw[quote + 1] in b":,]}" and raw[quote - 1 : quote] not in (b"\\", b"")
    return closes and _BETWEEN_STRINGS.fullmatch(raw, quote + 1, min(offset, quote + 200)) is not None


@lru_cache(maxsize=512)
def _written_at(text: str, at: int) -> list[Number]:
    digits = _DIGITS.match(text, at)
    if digits is None:
        return []
    for stamp in _STAMP.finditer(text):
        if stamp.start() <= at < stamp.end():
            return [Number(float(digits[0].partition(".")[0]), 0, FRAGMENT)]
        text = text.replace(stamp[0], " " * len(stamp[0]))
    found = [each for start, end, readings in find_numbers(text) if start <= at < end for each in readings]
    if re.match("[A-Za-z_]", text[at - 1 : at]):
        found.append(Number(float(digits[0]), 0, FRAGMENT))
    if cell := _CSV_CELL.match(text, at):
        found.append(Number(-float(cell[0]) if text[at - 1 : at] == "-" else float(cell[0]), 0))
    return found


@lru_cache(maxsize=1024)
def unit_in(key: str) -> Unit | None:
    """The unit of a key such as `distance_km`, `temp_c` or `opens_min_before`."""
    parts = key_words(key)
    if not parts:
        return None
    if parts[-1] == "id":
        return FRAGMENT
    if parts[-1] in _MEASURES:
        return Unit(UNSTATED, _MEASURES[parts[-1]])
    if len(parts) > 2 and parts[-1] in _RELATIONS:
        return UNITS.get(parts[-2])
    return UNITS.get(parts[-1]) or (UNITS.get(f"°{parts[-1]}") if len(parts) > 1 else None)


def with_day_ranges(text: str) -> str:
    """The text with "May 22" added after "May 20 to 22", and "20 May" after "20 to 22 May"."""
    return _DAY_BEFORE_RANGE.sub(r"\g<0>; \1\2;", _DAY_RANGE.sub(r"\g<0> \1\2", text))


def days_at(raw: bytes, offset: int) -> set[Day]:
    text, at = window(raw, offset)
    ends = [each[1] + each[2] for each in _DAY_RANGE.finditer(text) if each.start(2) == at]
    ends += [each[1] + each[2] for each in _DAY_BEFORE_RANGE.finditer(text) if each.start() == at]
    days = {day for end in ends for _, _, readings in find_dates(end) for day in readings}
    return days | {day for start, end, readings in find_dates(text) if start <= at < end for day in readings}


def times_at(raw: bytes, offset: int) -> set[int]:
    text, at = window(raw, offset, 12)
    return {time for start, _, readings in find_times(text) if start == at for time in readings}
