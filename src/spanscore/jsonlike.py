"""Plain JSON data: making it from anything, and walking it."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import pydantic_core

from spanscore.credentials import may_hold_one, without_credentials

MAX_DEPTH = 48
MAX_VALUE_BYTES = 1_000_000
CUT = "[cut by spanscore]"

Path = tuple[str | int, ...]
_CONTAINERS = (dict, list)


class Json:
    """An immutable JSON value, held as UTF-8 text and parsed when it is first read."""

    __slots__ = ("_encoded", "_is_checked", "_value")

    def __init__(self, encoded: bytes, is_checked: bool = True) -> None:
        self._encoded = encoded
        self._is_checked = is_checked
        self._value: Any = ...

    @classmethod
    def of(cls, data: Any) -> Json:
        """From plain JSON data of any size."""
        return data if isinstance(data, Json) else NULL if data is None else cls(_encode(data))

    @classmethod
    def capture(cls, value: object) -> Json:
        """From any object of the application's, with `freeze`'s limits and no credential. Only copied now."""
        return NULL if value is None else cls(_snapshot(value), is_checked=False)

    @property
    def text(self) -> bytes:
        if not self._is_checked:
            if _is_over_limits(self._encoded):
                self._encoded = _encode(_Pruner().copy(_decode(self._encoded), 0))
            if may_hold_one(self._encoded):
                self._encoded = _encode(without_credentials(_decode(self._encoded)))
            self._is_checked = True
        return self._encoded

    @property
    def size(self) -> int:
        return len(self._encoded)

    @property
    def value(self) -> Any:
        """The parsed value. It is shared, so it must not be changed."""
        if self._value is ...:
            self._value = self.copy()
        return self._value

    def copy(self) -> Any:
        """The parsed value, as the caller's own."""
        return _decode(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Json) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple[type[Json], tuple[bytes]]:
        return Json, (self.text,)

    def __repr__(self) -> str:
        return f"Json({self._encoded[:80]!r})"


NULL, NO_ITEMS, NO_FIELDS = Json(b"null"), Json(b"[]"), Json(b"{}")


def freeze(value: object) -> Any:
    """A JSON copy of `value`, which the application cannot change later.

    What is too large, too deep or cyclic is replaced by the `CUT` marker.
    """
    if value is None or value is True or value is False:
        return value
    return Json.capture(value).copy()


def clean_text(text: str) -> str:
    """`freeze` for a string, which needs no copy."""
    return text if len(text) < MAX_VALUE_BYTES and text.isascii() else str(freeze(text))


def _snapshot(value: object) -> bytes:
    with suppress(Exception):
        if len(encoded := _serialize(value)) <= 2 * MAX_VALUE_BYTES:
            return encoded
    return _encode(_Pruner().copy(value, 0))


def _decode(encoded: bytes) -> Any:
    try:
        return pydantic_core.from_json(encoded, cache_strings="keys")
    except ValueError:
        return json.loads(encoded, parse_int=lambda digits: int(digits) if len(digits) < 1000 else CUT)


def _is_over_limits(encoded: bytes) -> bool:
    return (len(encoded) > MAX_VALUE_BYTES and CUT.encode() not in encoded[-1000:]) or _too_deep(encoded)


def _encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=_as_plain_data)
    except UnicodeEncodeError:  # Half a surrogate pair.
        return msgspec.json.encode(_Pruner().copy(value, 0), enc_hook=_as_plain_data)


def _as_plain_data(value: object) -> Any:
    return _decode(_serialize(value))


def _serialize(value: object) -> bytes:
    """An object of the application's. pydantic leaves out the fields that it has marked as excluded."""
    return pydantic_core.to_json(value, bytes_mode="base64", inf_nan_mode="null", fallback=_describe)


def _describe(value: object) -> str:
    return f"<{type(value).__name__}>" if type(value).__repr__ is object.__repr__ else str(value)


_ONLY_BRACKETS = bytes.maketrans(b"{}", b"[]"), bytes(set(range(256)) - set(b"[]{}"))


def _too_deep(encoded: bytes) -> bool:
    """May be true for brackets inside strings too, which only costs the slower copy."""
    if encoded.count(b"[") + encoded.count(b"{") < MAX_DEPTH:
        return False
    brackets = encoded.translate(*_ONLY_BRACKETS)
    for _ in range(MAX_DEPTH):
        if b"[]" not in brackets:
            return False
        brackets = brackets.replace(b"[]", b"")
    return True


class _Pruner:
    """The slow way to freeze: copies until a budget of bytes is spent."""

    def __init__(self) -> None:
        self._budget = MAX_VALUE_BYTES
        self._open: set[int] = set()

    def copy(self, value: object, depth: int) -> Any:
        self._budget -= 8
        if self._budget < 0 or depth > MAX_DEPTH or id(value) in self._open:
            return CUT
        if isinstance(value, str):
            kept = value[: self._budget].encode(errors="replace").decode()
            self._budget -= len(kept)
            return kept if len(kept) == len(value) else kept + CUT
        if value is None or isinstance(value, int):
            return value if value is None or value.bit_length() < 4000 else CUT
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        self._open.add(id(value))
        try:
            return self._copy_container(value, depth + 1)
        finally:
            self._open.discard(id(value))

    def _copy_container(self, value: object, depth: int) -> Any:
        if isinstance(value, Mapping):
            mapping = {}
            for key, item in value.items():
                mapping[self.copy(str(key), depth)] = self.copy(item, depth)
                if self._budget < 0:
                    return mapping | {CUT: CUT}
            return mapping
        if isinstance(value, list | tuple | set | frozenset):
            items = []
            for item in value:
                items.append(self.copy(item, depth))
                if self._budget < 0:
                    return [*items, CUT]
            return items
        try:
            return self.copy(pydantic_core.from_json(_serialize(value)), depth)
        except Exception:
            return CUT


def parse_if_json(value: Any) -> Any:
    """The object or array that a string spells, else the value itself."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            encoded = value.encode()
            if not _too_deep(encoded):
                return pydantic_core.from_json(encoded, allow_inf_nan=True)
        except ValueError:
            pass
    return value


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if not isinstance(value, _CONTAINERS):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, _CONTAINERS):
            yield from leaves(item, (*path, key))
        else:
            yield (*path, key), item


def strings_in(value: Any) -> Iterator[str]:
    """The leaves that are text, without the cost of their paths."""
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]:
        if isinstance(item, str):
            yield item
        elif isinstance(item, _CONTAINERS):
            yield from strings_in(item)


def path_text(path: Path) -> str:
    """`("flights", 0, "date")` as `flights[0].date`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


_ENCODERS = [
    json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=each) for each in (False, True)
]


def dumps(value: Any, *, sort_keys: bool = False) -> str:
    return _ENCODERS[sort_keys].encode(value)
