"""The checkable values in a text: addresses, dates, times, ids and numbers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from spanscore.scorers.evidence.dates import find_dates, find_times
from spanscore.scorers.evidence.numbers import find_numbers

EMAIL = re.compile(r"(?<![A-Za-z0-9._%+-])[A-Za-z0-9._%+-]{1,64}@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63})+")
_URL = re.compile(r"\b(?:https?://|www\.)[!#-&+-;=?-Z_a-z~]*[A-Za-z0-9/]")
_PHONE = re.compile(r"(?<![\w.-])(?:\+\d{1,3}[ .-]?\(?\d{1,4}\)?|\(\d{2,4}\))(?:[ .-]?\d{2,4}){2,4}(?!\d)")
_CHUNK = re.compile(r"[A-Za-z0-9]++(?:[-_.][A-Za-z0-9]++)*+")
_MEASURE = re.compile(
    r"\d+(?:\.\d+)?(?:[-x]\d+(?:\.\d+)?)?(?:-?[A-Za-z]{1,4}|(?:-[A-Za-z]+)+)?|(?:[a-z]{3,}-)+\d{1,4}s?"
    r"|\d\d?h\d\d?m(?:in)?"
)
_DIGIT = re.compile(r"\d")

Finder = Callable[[str], Iterator[tuple[int, int, Any]]]


class Value(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    readings: Any = None


def _matches(pattern: re.Pattern[str]) -> Finder:
    return lambda text: ((match.start(), match.end(), None) for match in pattern.finditer(text))


def looks_like_id(chunk: str) -> bool:
    """`HAT175`, `W-0042` and `555-123-2002` do. `5G`, `10-15` and `24-hour` do not."""
    if not _DIGIT.search(chunk):
        return False
    if chunk.isdecimal():
        return len(chunk) > 18 or (len(chunk) > 3 and chunk[0] == "0")
    if re.fullmatch(r"\d{1,3}(?:\.\d{3})+", chunk):
        return False
    if re.fullmatch(r"\d{3}-\d{4}|\d+[A-Z]{3,}(?<![GMKT]B)(?<!USD)(?<!EUR)", chunk):
        return len(chunk) >= 5
    return _MEASURE.fullmatch(chunk) is None


def _find_id_ranges(text: str) -> Iterator[tuple[int, int, None]]:
    return ((match.start(), match.end(), None) for match in _CHUNK.finditer(text) if looks_like_id(match[0]))


# Earlier kinds win: the digits of a date are not numbers too.
_FINDERS: tuple[tuple[str, Finder], ...] = (
    ("url", _matches(_URL)),
    ("email", _matches(EMAIL)),
    ("id", _matches(_PHONE)),
    ("date", find_dates),
    ("time", find_times),
    ("id", _find_id_ranges),
    ("number", find_numbers),
)


def find_values(text: str, offset: int = 0, most: int | None = None) -> list[Value]:
    """The values in `text`, in order. `most` is the limit for each kind."""
    found = []
    for kind, finder in _FINDERS if _DIGIT.search(text) else _FINDERS[:2]:
        pieces, position = [], 0
        for start, end, readings in islice(finder(text), most):
            found.append(Value(kind, text[start:end], start + offset, end + offset, readings))
            pieces += [text[position:start], "\0" * (end - start)]
            position = end
        if pieces:
            text = "".join(pieces) + text[position:]
    return sorted(found, key=lambda value: value.start)
