"""A span from a file, whatever the file's format."""

from __future__ import annotations

import base64
import binascii
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Event = tuple[str, int, dict[str, Any]]  # A name, a time and attributes.

_KINDS = ("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
_STATUSES = ("UNSET", "OK", "ERROR")
_HEX = re.compile("(?:0x)?([0-9a-f]+)")


@dataclass(slots=True)
class Span:
    """Ids are lower-case hex. `kind` and `status` are OTLP's numbers."""

    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]
    kind: int = 1
    status: int = 0
    status_message: str = ""
    events: list[Event] = field(default_factory=list)
    links: list[tuple[str, str, dict[str, Any]]] = field(default_factory=list)
    resource: dict[str, Any] = field(default_factory=dict)
    scope: tuple[str, str] = ("", "")
    logs: list[Event] = field(default_factory=list)  # Log events that hold its content.


class ContentLog(NamedTuple):
    """A log event that holds some of a span's content. Its body is the event's field `body`."""

    trace_id: str
    span_id: str
    event: Event


def hex_id(value: Any, size: int) -> str:
    """An id of `size` bytes, given in hex of either case or in base64."""
    text = str(value or "")
    if (digits := _HEX.fullmatch(text.lower())) and len(digits[1]) <= 2 * size:
        return digits[1].zfill(2 * size)
    try:
        if len(raw := base64.b64decode(text, validate=True)) == size:
            return raw.hex()
    except (binascii.Error, ValueError):
        pass
    raise ValueError(f"{text!r:.50} is not a {'trace' if size == 16 else 'span'} id")


def parent_id(value: Any) -> str | None:
    return None if not value or not int(parsed := hex_id(value, 8), 16) else parsed


def nanoseconds(value: Any) -> int:
    if not 0 <= (count := int(value or 0)) < 2**63:
        raise ValueError("a span's time is out of range")
    return count


def kind_number(value: Any) -> int:
    return _number(value, _KINDS) or 1


def status_number(value: Any) -> int:
    return _number(value, _STATUSES)


def _number(value: Any, names: tuple[str, ...]) -> int:
    if isinstance(value, int):
        return value if 0 <= value < len(names) else 0
    name = re.split("[_.]", str(value).upper())[-1]
    return names.index(name) if name in names else 0
