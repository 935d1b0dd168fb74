"""The SDK's limits on a span's attributes. It cannot apply them to what is added after the span's end."""

from __future__ import annotations

from spanscore.otel.attributes import Attributes

_DEFAULT_LIMIT = 128


def cut_to_length(added: Attributes, span: object) -> Attributes:
    limit = getattr(getattr(span, "_attributes", None), "max_value_len", None)
    if limit is None:
        return added
    return {key: value[:limit] if isinstance(value, str) else value for key, value in added.items()}


def room_on(span: object) -> int:
    """Past this many more, the SDK would drop ADK's own attributes."""
    attributes = getattr(span, "_attributes", None)
    limit = getattr(attributes, "maxlen", None)
    return max((_DEFAULT_LIMIT if limit is None else limit) - len(attributes or ()), 0)
