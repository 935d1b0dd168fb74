"""The records in JSON evidence: objects that a text can point at by name, id or description."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain, islice
from typing import Any

import msgspec

from spanscore.lazy import lazy
from spanscore.scorers.evidence.corpus import digits_of
from spanscore.scorers.evidence.numbers import find_numbers
from spanscore.scorers.text import fold, key_words, spaced, wordset

_IDENTITY_WORDS = wordset("id name title number code sku label reference ref model symbol ticker city")
_MAX_DESCRIPTION_CHARS = 80
_LONG_LIST = 24
_MAX_ROWS = 200
_BEST_ROWS = 6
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
                if type(value) not in _CONTAINERS:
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
        if not named and self.key is None and not self.is_part:
            # The first text of a row is its label.
            named = dict(islice(((key, each) for key, each in self.fields.items() if type(each) is str), 1))
        own = frozenset(
            spaced(name)
            for name in {*named.values(), *map(_without_remark, named.values()), self.key or ""}
            if 1 < len(name) <= _MAX_DESCRIPTION_CHARS and not (name.isdecimal() and len(name) < 4)
        )
        has_name = any("name" in key.lower() for key in named)
        return (
            own | self.parent.identities
            if self.key and self.parent and not has_name
            else own or (self.parent.identities if self.parent and is_table(self.fields) else own)
        )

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
    def numbers(self) -> dict[str, float]:
        """Its amounts with their signs, less ids."""
        signed = {key: value for key, value in self.own_fields if type(value) in (int, float)}
        found = {key: value for key, value in (dict(self.amounts) | signed).items() if abs(value) < 1e30}
        return {key: float(value) for key, value in found.items() if not _is_identity(key, None)}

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


def _without_remark(name: str) -> str:
    """A row called `Kayak (per day)` also goes by `Kayak`."""
    return name.partition(" (")[0] if name.endswith(")") else name


def _is_scalar(value: object) -> bool:
    return type(value) in (str, int)


@lru_cache(maxsize=1024)
def _names_a_record(key: str) -> bool:
    return not _IDENTITY_WORDS.isdisjoint(key_words(key)[-1:])


def _is_identity(key: str, value: object) -> bool:
    if _names_a_record(key[:120]):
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


_Place = tuple[
    Any, Record | None, str | None, bool
]  # A container, its parent, its key, and if it is a field.


class _RowTexts:
    """One text for each row, searched as a whole."""

    def __init__(self, texts: list[str]) -> None:
        self.texts, self._whole = texts, "\0".join(texts)
        self._starts = [0, *accumulate(len(each) + 1 for each in texts)]
        self._found: dict[str, list[int]] = {}

    def holding(self, piece: str) -> list[int]:
        if piece not in self._found:
            rows, start = self._found.setdefault(piece, []), 0
            while self.texts and (at := self._whole.find(piece, start)) >= 0:
                rows.append(bisect_right(self._starts, at) - 1)
                start = self._starts[rows[-1] + 1]
        return self._found[piece]


class Records:
    """The objects in one value. A row of a long list or table is opened only when a search hits it."""

    def __init__(self, data: Any) -> None:
        self._rows: list[_Place] = []
        self._opened: dict[int, list[Record]] = {}
        self.outer = self._open((data, None, None, False), self._rows)

    def __iter__(self) -> Iterator[Record]:
        return chain(self.outer, *map(self._row, range(len(self._rows))))

    def with_phrase(self, phrase: str) -> list[Record]:
        """The outer records, and those of the rows that may hold this `spaced` phrase."""
        first, *others = sorted(phrase.split(), key=len, reverse=True) or [""]
        texts = self._words.texts
        rows = (at for at in self._words.holding(first) if all(word in texts[at] for word in others))
        return self._with_rows(
            at for at in islice(rows, _MAX_ROWS) if "\\" in texts[at] or phrase in spaced(texts[at])
        )

    def with_rarest(self, some_words: Iterable[str]) -> list[Record]:
        """The outer records, and those of the rows that hold the most telling of these folded words."""
        votes: Counter[int] = Counter()
        for rows in sorted(map(self._words.holding, some_words), key=len) if self._rows else ():
            votes.update(dict.fromkeys(rows, 1 / len(rows)) if 0 < len(rows) <= len(self._rows) / 2 else ())
        return self._with_rows(at for at, _ in votes.most_common(_BEST_ROWS))

    def with_digits(self, spellings: Sequence[str]) -> list[Record]:
        """The outer records, and those of the rows whose digits have one of a number's spellings."""
        firsts = (self._digits.holding(each)[:_MAX_ROWS] for each in spellings)
        return self._with_rows(sorted(set(chain.from_iterable(firsts))))

    def _with_rows(self, rows: Iterable[int]) -> list[Record]:
        return [*self.outer, *(record for at in islice(rows, _MAX_ROWS) for record in self._row(at))]

    @lazy
    def _encoded(self) -> list[bytes]:
        return [msgspec.json.encode(row if key is None else (key, row)) for row, _, key, _ in self._rows]

    @lazy
    def _words(self) -> _RowTexts:
        return _RowTexts([fold(row.decode()) for row in self._encoded])

    @lazy
    def _digits(self) -> _RowTexts:
        return _RowTexts([digits_of(row).decode() for row in self._encoded])

    def _row(self, at: int) -> list[Record]:
        if at not in self._opened:
            self._opened[at] = self._open(self._rows[at], None)
        return self._opened[at]

    @staticmethod
    def _open(start: _Place, put_off: list[_Place] | None) -> list[Record]:
        """Every object at or below a place, the outer ones first. The rows of long lists go to `put_off`."""
        records: list[Record] = []
        pending = [start]
        for value, parent, key, is_field in pending:
            inner: list[_Place] = []
            are_rows = isinstance(value, list)
            if are_rows:
                inner = [(item, parent, None, False) for item in value if type(item) in _CONTAINERS]
            elif isinstance(value, dict):
                records.append(record := Record(value, parent, key, is_field and _is_part(value)))
                if not _CONTAINERS.isdisjoint(map(type, value.values())):
                    are_rows = is_table(value)
                    nested = ((name, item) for name, item in value.items() if type(item) in _CONTAINERS)
                    inner = [
                        (item, record, name if are_rows else None, not are_rows) for name, item in nested
                    ]
            (put_off if put_off is not None and are_rows and len(inner) > _LONG_LIST else pending).extend(
                inner
            )
        return records
