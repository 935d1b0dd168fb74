"""One entry, opened for one step. Each reading is worked out on first use, and is dropped with the step."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

import stringzilla

from spanscore.jsonlike import Json, Path, parse_if_json, strings_in
from spanscore.lazy import lazy
from spanscore.scorers.evidence import hits
from spanscore.scorers.evidence.corpus import Corpus, Entry, Origin, with_plain_numerals
from spanscore.scorers.evidence.dates import Day, find_dates, find_epochs, find_times
from spanscore.scorers.evidence.numbers import NUMBER_WORDS, UNITS, Number, Unit, spelled_numbers
from spanscore.scorers.evidence.records import Record, Records, is_table
from spanscore.scorers.evidence.tables import Table, find_tables, with_rows
from spanscore.scorers.text import key_words, stems

# What is read of a long piece to get an impression of it. A search always covers all of it.
_EXCERPT_CHARS = 8000
_EXCERPT_NUMBERS = 60
_MAX_NESTED_JSON = 3
_ESCAPE = re.compile(r'(?<!\\)\\++(?:[nrt]|("))')
_DIGIT_RUN = re.compile(rb"\d+")
_NUMERAL = re.compile(rb"\d[-\d.,:]*")
_TIME_FIELDS = re.compile(rb'"hours?":"?(\d\d?)"?,"minutes?":"?(\d\d?)')
_CURRENCY_CODES = {
    name: unit
    for name, unit in UNITS.items()
    if unit.dimension == "money" and name.isalpha() and len(name) == 3
}


class Query(NamedTuple):
    """The spellings of one value, and the tests that a hit is that value.

    A query with no spellings can only be put to given sources.
    """

    text: str = ""
    words: tuple[str, ...] = ()
    confirms: Callable[[Source], bool] | None = None  # For a source with one of `words`.
    digits: tuple[str, ...] = ()
    confirms_at: Callable[[Source, int], bool] | None = None  # For one of `digits` at an offset.
    is_identifier: bool = False
    is_number: bool = False

    def search(
        self, corpus: Corpus, start: int, stop: int, open_at: Callable[[int], Source | None]
    ) -> Iterator[Source]:
        """Each source in a range of indexes that holds the value. `open_at` gives None for one to skip."""
        done: set[int] = set()
        for needle in self.digits:
            for index, offset in corpus.with_digits(needle.encode(), start, stop, done):
                source = open_at(index)
                if source is None or self.confirms_at is None or self.confirms_at(source, offset):
                    done.add(index)
                    yield from filter(None, [source])
        found = (index for needle in self.words for index in corpus.with_words(needle.encode(), start, stop))
        for index in found if self.words or self.digits else reversed(range(start, stop)):
            if index not in done:
                done.add(index)
                if (source := open_at(index)) and (self.confirms is None or self.confirms(source)):
                    yield source


def compact(value: Any) -> bytes:
    """The text that an entry keeps of a value. JSON inside its strings is opened."""
    raw = Json.of(value).text
    if b'"{' in raw or b'"[' in raw:
        raw = Json.of(_opened(Json(raw).value, _MAX_NESTED_JSON)).text
    return bytes(memoryview(with_plain_numerals(raw)))  # The encoder's buffer has room to spare.


def _opened(value: Any, levels: int) -> Any:
    if isinstance(value, dict):
        return {key: _opened(item, levels) for key, item in value.items()}
    if isinstance(value, list):
        return [_opened(item, levels) for item in value]
    parsed = parse_if_json(value) if levels else value
    if parsed is value and isinstance(value, str) and value.startswith(("{", "[")):
        # JSON that was cut off cannot be parsed, but its escapes still part words.
        return _ESCAPE.sub(lambda escape: escape[1] or "\n", value)
    return value if parsed is value else _opened(parsed, levels - 1)


class Source:
    def __init__(self, corpus: Corpus, index: int) -> None:
        self._corpus = corpus
        self._index = index
        self.entry = corpus.entries[index]
        self.origin, self.raw, self.position = self.entry.origin, self.entry.raw, self.entry.position

    @classmethod
    def of(cls, origin: Origin, value: Any) -> Source:
        """A source on its own, outside any session."""
        corpus = Corpus()
        corpus.add(Entry(origin, compact(value)))
        return cls(corpus, 0)

    def holds(self, query: Query) -> bool:
        return any(query.search(self._corpus, self._index, self._index + 1, lambda _: self))

    def has_word(self, *choices: str) -> bool:
        return any(stringzilla.contains(self.words, f" {word} ".encode()) for word in choices)

    @lazy
    def words(self) -> bytes:
        return self._corpus.words_of(self._index)

    @lazy
    def spaced(self) -> str:
        return self.words.decode()

    @lazy
    def lowered(self) -> bytes:
        return self.raw.lower()

    @lazy
    def value(self) -> Any:
        return Json(self.raw).value

    @property
    def is_data(self) -> bool:
        return self.raw[:1] in b"{["

    def strings(self) -> Iterator[str]:
        return strings_in(self.value)

    @lazy
    def excerpt(self) -> str:
        """Its first distinct strings, one a line."""
        lines: dict[str, None] = {}
        room = _EXCERPT_CHARS
        for text in islice(self.strings(), _EXCERPT_CHARS // 4):
            if room > 0 and text not in lines:
                lines[text[:room]], room = None, room - len(text)
        return "\n".join(lines)

    @lazy
    def numbers(self) -> list[Number]:
        """The first numbers, written with digits or with words."""
        runs = islice(_DIGIT_RUN.finditer(self.raw), _EXCERPT_NUMBERS)
        found = [number for run in runs for number in hits.numbers_at(self.raw, run.start())]
        opening = self.words[:_EXCERPT_CHARS].decode(errors="ignore")
        spelled = {NUMBER_WORDS[word] for word in NUMBER_WORDS.keys() & opening.split()}
        spelled.update(spelled_numbers(opening) if spelled else ())
        return list(dict.fromkeys([*found, *(Number(value, 0) for value in sorted(spelled))]))

    @lazy
    def number_count(self) -> int:
        """How many numbers it has, counted up to a few hundred."""
        return sum(1 for _ in islice(_NUMERAL.finditer(self.raw), 300))

    @lazy
    def days(self) -> set[Day]:
        days = {day for _, _, readings in find_dates(hits.with_day_ranges(self.excerpt)) for day in readings}
        return days | {Day(moment.year, moment.month, moment.day) for moment in self.epochs}

    @lazy
    def times(self) -> set[int]:
        times = {time for _, _, readings in find_times(self.excerpt) for time in readings}
        times |= {int(hour) * 60 + int(minute) for hour, minute in _TIME_FIELDS.findall(self.raw)}
        return times | {moment.hour * 60 + moment.minute for moment in self.epochs}

    @lazy
    def epochs(self) -> list[datetime]:
        return list(find_epochs(self.raw))

    @lazy
    def currencies(self) -> set[Unit]:
        """Those that its fields name, if it has a field for that."""
        if b"currency" not in self.words:
            return set()
        return {unit for code, unit in _CURRENCY_CODES.items() if self.has_word(code)}

    @lazy
    def records(self) -> Records:
        return Records(self.data)

    @lazy
    def data(self) -> Any:
        """The value with its tables as lists of objects."""
        return with_rows(self.value)

    @lazy
    def tables(self) -> list[Table]:
        return find_tables(self.data)

    def first_record(self) -> list[Record]:
        """The outermost record, or the first of a list, if there is one."""
        first = self.value if self.is_data else None
        while isinstance(first, list) and first:
            first = first[0]
        return [Record(first, None, None, False)] if isinstance(first, dict) else []

    @lazy
    def sizes(self) -> set[int]:
        """The length of each list and table."""
        sizes, containers = set(), [self.data] if type(self.data) in (list, dict) else []
        for each in containers:
            if type(each) is list or is_table(each):
                sizes.add(len(each))
            containers += [
                item for item in (each if type(each) is list else each.values()) if type(item) in (list, dict)
            ]
        return sizes

    @lazy
    def columns(self) -> dict[tuple[str | int, ...], list[float]]:
        """The numbers under one key in one list, by their path less the row."""
        columns: dict[tuple[str | int, ...], list[float]] = {}
        pending: list[tuple[Any, Path, int | None]] = (
            [(self.data, (), None)] if type(self.data) in (list, dict) else []
        )
        for container, path, row_at in pending:
            is_list = type(container) is list
            row_at = len(path) if is_list else row_at
            for key, value in enumerate(container) if is_list else container.items():
                if type(value) in (dict, list):
                    pending.append((value, (*path, key), row_at))
                elif type(value) in (int, float) and abs(value) < 1e30:
                    full, at = (*path, key), max(len(path) - 1, 0) if row_at is None else row_at
                    columns.setdefault(full[:at] + full[at + 1 :], []).append(value)
        return columns

    def counts_of(self, stem: str) -> list[float]:
        """The numbers under keys that end in this word, as `open_tickets` does."""
        return [
            value
            for record in self.records.outer
            for key, value in record.fields.items()
            if type(value) in (int, float) and stems(key_words(key)[-1:]) == [stem]
        ]

    def records_named(self, phrase: str) -> list[Record]:
        candidates = self.records.with_phrase(phrase)
        return [record for record in candidates if any(phrase in name for name in record.identities)]
