"""Small checks on the shape of parsed JSON, shared by the readers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from spanscore.jsonlike import parse_if_json

# What a reader raises on JSON of the wrong shape.
MALFORMED = (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError, RecursionError)


def objects(value: Any, name: str) -> list[dict[str, Any]]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"{name} is not a list of objects")
    return value


def field(holder: Any, name: str) -> Any:
    """The value under a snake_case key or its camelCase twin. ADK and OTLP are written both ways."""
    if not isinstance(holder, dict):
        return None
    value = holder.get(name)
    return holder.get(_camel(name)) if value is None else value


@lru_cache(maxsize=256)
def _camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def release_in(resource: Mapping[str, Any]) -> str | None:
    return str(resource["service.version"])[:100] if resource.get("service.version") else None


def as_args(arguments: Any) -> dict[str, Any]:
    """A call's arguments. Text that is not a JSON object is kept as one free-text argument."""
    parsed = parse_if_json(arguments)
    return parsed if isinstance(parsed, dict) else {"input": parsed} if parsed else {}


def describe(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"{error} is missing"
    return (
        str(error).rstrip(".")
        if type(error) is ValueError
        else f"a value has the wrong type or size ({error})"
    )
