"""The records in JSON evidence: objects that a text can point at by name, id or description."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from spanscore.lazy import lazy
from spanscore.scorers.evidence.numbers import find_numbers
from spanscore.scorers.text import key_words, spaced, wordset

_IDENTITY_WORDS = wordset("id name title number code sku label reference ref model symbol ticker city")
_MAX_DESCRIPTION_CHARS = 80
_CONTAINERS = frozenset({dict, list})


@dataclass(eq=False)
class Record:
    fields: dict[str, Any]
    parent: Record | None
    key: str | None  # The key it is filed under, when its parent maps ids to records.
    is_part: bool  # An object such as `options`, which only groups some of its parent's fields.

    @lazy
    def own_fields(self) -> list[tuple[str, Any]]:
        """Its scalar fields, and those of its parts."""
        found, holders = [], [self.fields]
        for holder in holders:
            for key, value in holder.items():
                if not isinstance(value, dict | list):
                    found.append((key, value))
                elif isinstance(value, dict) and _is_part(value) and not is_table(holder):
                    holders.append(value)
        return found

    @lazy
    def identities(self) -> frozenset[str]:
        """Its names and ids, as phrases. One without a name goes by its parent's too."""
        named = {
            key: str(value)
            for key, value in self.fields.items()
            if _is_scalar(value) and _is_identity(key, value)
        }
        own = frozenset(
            spaced(name)
            for name in [*named.values(), self.key or ""]
            if 1 < len(name) <= _MAX_DESCRIPTION_CHARS and not (name.isdecimal() and len(name) < 4)
        )
        has_name = any("name" in key.lower() for key in named)
        return (
            own | self.parent.identities
            if self.key and self.parent and not has_name
            else own or (self.parent.identities if self.parent and is_table(self.fields) else own)
        )

    def may_have(self, quantifier: Callable[[Iterable[bool]], bool], some_words: list[str]) -> bool:
        """Whether `any` or `all` of the words may be among its values. It rules most records out cheaply."""
        return self._text is None or quantifier(map(self._text.__contains__, some_words))

    @lazy
    def _text(self) -> str | None:
        is_flat = self.key is None and dict not in map(type, self.fields.values())
        text = (
            " ".join([str(each) for each in self.fields.values() if type(each) in (str, int)])
            if is_flat
            else ""
        )
        return text.lower() if text and text.isascii() else None

    @lazy
    def phrases(self) -> list[str]:
        texts = (value for _, value in self.own_fields if isinstance(value, str) and len(value) <= 60)
        return [phrase for phrase in map(spaced, texts) if phrase.strip()]

    @lazy
    def labels(self) -> set[str]:
        return {word for key, _ in self.own_fields for word in key_words(key)}

    @lazy
    def traits(self) -> frozenset[str]:
        """Its other short texts, such as a colour or a district."""
        texts = (
            value
            for _, value in self.own_fields
            if isinstance(value, str) and len(value) <= _MAX_DESCRIPTION_CHARS
        )
        return frozenset(map(spaced, texts)) - self.identities - {"  "}

    @lazy
    def amounts(self) -> list[tuple[str, float]]:
        found = []
        for key, value in self.own_fields:
            if isinstance(value, str) and len(value) <= 16 and not value[:2].isalpha():
                found += [
                    (key, abs(each[0].value))
                    for start, end, each in find_numbers(value)
                    if end - start >= len(value) - 1
                ]
            elif isinstance(value, int | float) and not isinstance(value, bool):
                found.append((key, abs(value)))
        return found


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool)


def _is_identity(key: str, value: object) -> bool:
    if not _IDENTITY_WORDS.isdisjoint(key_words(key)[-1:]):
        return True
    return isinstance(value, str) and value.istitle() and len(value.split()) in (2, 3, 4)


def _is_part(fields: dict[str, Any]) -> bool:
    return not is_table(fields) and not any(_is_identity(key, None) for key in fields)


def is_table(fields: dict[str, Any]) -> bool:
    """Whether an object maps ids or names to records that are alike."""
    rows = fields.values()
    first = next(iter(rows), None)
    if len(rows) < 2 or not isinstance(first, dict):
        return False
    return all(isinstance(row, dict) and not row.keys().isdisjoint(first) for row in rows)


def find_records(data: Any) -> list[Record]:
    """Every object in `data`, the outer ones first."""
    records: list[Record] = []
    pending: list[tuple[Any, Record | None, str | None, bool]] = [(data, None, None, False)]
    for value, parent, key, is_field in pending:
        if isinstance(value, list):
            pending += [(item, parent, None, False) for item in value if type(item) in _CONTAINERS]
        elif isinstance(value, dict):
            records.append(record := Record(value, parent, key, is_field and _is_part(value)))
            if not _CONTAINERS.isdisjoint(map(type, value.values())):
                files_rows = is_table(value)
                nested = ((name, item) for name, item in value.items() if type(item) in _CONTAINERS)
                pending += [
                    (item, record, name if files_rows else None, not files_rows) for name, item in nested
                ]
    return records
