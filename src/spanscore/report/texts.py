"""A value as the report shows it, and the places in it to highlight."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from spanscore.jsonlike import Json, Path, dumps, leaves, path_text

Range = tuple[int, int]
_PLACEHOLDER = "\ue000here\ue000"


def shown(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.format(Json.of(value).text, indent=2).decode()


def range_at(value: Any, path: str, words: str) -> Range | None:
    """Where in `shown(value)` the field at `path` has these words. If it words them otherwise, all of it."""
    for own, leaf in leaves(value):
        if path_text(own) == path:
            start = shown(_replaced(value, own)).index(_PLACEHOLDER) - 1 if own else 0
            text = shown([leaf])[4:-2] if own else shown(leaf)
            inner = range_of(text, dumps(words)[1:-1] if own else words) or (0, len(text))
            return start + inner[0], start + inner[1]
    return None


def _replaced(value: Any, path: Path) -> Any:
    if not path:
        return _PLACEHOLDER
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:])
    return copy


def range_of(text: str, words: str) -> Range | None:
    """Only whole words count, so that 750 is not found in gift_card_7504069."""
    pattern = re.escape(words)
    if not words.strip() or not (anywhere := re.search(pattern, text, re.I)):
        return None
    # Some scripts have no spaces, and a long quote is cut anywhere.
    is_telling = not words.isascii() or len(words) > 20
    match = re.search(rf"(?<!\w){pattern}(?!\w)", text, re.I) or (anywhere if is_telling else None)
    return match.span() if match else None


def in_javascript(text: str, found: Range) -> Range:
    """JavaScript counts an emoji as two."""
    start, end = (len(text[:at].encode("utf-16-le", "surrogatepass")) // 2 for at in found)
    return start, end


def first_range(value: Any, quotes: Iterable[str]) -> Range | None:
    text = shown(value)
    forms = (form for quote in quotes for form in (quote, dumps(quote)[1:-1]))
    return next(filter(None, (range_of(text, form) for form in forms)), None)
