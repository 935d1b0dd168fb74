"""Telling that a limit on attribute length has cut a value. Neither the SDKs nor Tempo leave a mark."""

from __future__ import annotations

import re
from typing import Any

import pydantic_core

from spanscore.jsonlike import CUT, parse_if_json

CAUSE = "A limit on attribute length cut part of the evidence"
_SHORTEST_LIMIT = 256
_SAYS_SO = re.compile(r"truncated[\])>]?\W{0,3}$", re.I)


def opened(value: Any) -> Any:
    """An attribute's JSON as data. A value that was cut stays text, and ends in the `CUT` marker."""
    parsed = parse_if_json(value)
    if isinstance(parsed, str) and (_is_unfinished_json(parsed) or _ends_at_a_limit(parsed)):
        return parsed + CUT
    return parsed


def is_cut(value: Any) -> bool:
    return isinstance(value, str) and value.endswith(CUT)


def _is_unfinished_json(text: str) -> bool:
    if len(text) < 20 or text[0] not in "{[":
        return False
    try:
        pydantic_core.from_json(text.encode(errors="replace"))
    except ValueError as error:
        return str(error).startswith("EOF while parsing")
    return False


def _ends_at_a_limit(text: str) -> bool:
    """People set limits such as 2,048 and 10,000, in characters or in bytes. A cut may halve a character."""
    size = len(text.rstrip("\ufffd").encode(errors="replace"))
    sizes = {len(text), *range(size, size + (1 if text.isascii() else 4))}
    return bool(_SAYS_SO.search(text[-20:])) or any(
        each >= _SHORTEST_LIMIT and (each.bit_count() == 1 or each % 500 == 0) for each in sizes
    )
