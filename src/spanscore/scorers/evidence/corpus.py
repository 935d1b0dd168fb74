"""Pieces of evidence as compact text, and the one way to search them.

A piece is kept as JSON text. Two flat copies make it searchable at the speed of `memmem`: its words, folded
and between single spaces, and its digits in their own places, with spaces for all else. So a search needs no
pattern and no index, and a hit among the digits says where in the JSON to parse.
"""

from __future__ import annotations

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from enum import Enum, auto
from typing import Literal

import stringzilla
from msgspec import Struct

from spanscore.scorers.text import UNSPACED, fold, key_words, words

Origin = Literal["user", "instruction", "state", "tool", "schema", "model"]

_ENTRY_BYTES = 290  # An entry's objects and its places in the lists.
_WORD_BYTES = bytes(c if c >= 128 or c == 1 or chr(c).isalnum() else 32 for c in range(256)).lower()
_WORD_BYTES = _WORD_BYTES.replace(b"\x01", b"|")
_DIGIT_BYTES = bytes(c if 48 <= c <= 57 else 32 for c in range(256))
_ESCAPE = re.compile(rb"\\(?:u....|.)")
_NON_ASCII = re.compile(rb"[\x80-\xff]+")
_CAMEL_KEY = re.compile(rb'"([A-Za-z][a-z0-9]+[A-Z]\w{0,60})":')
_KEYS_WITHIN = 8000  # The rows of a table repeat their keys.
_FOREIGN_NUMERAL = re.compile("[\\d\u00a0\u202f’٬٫]")
_NUMBER_MARKS = {"\u00a0": " ", "\u202f": " ", "’": "'", "٬": ",", "٫": "."}
_UNSPACED = re.compile(f"[{UNSPACED}]")


class Relays(Enum):
    """Which of the models' earlier words a piece of evidence may be repeating."""

    NOTHING = auto()
    ARGUMENTS = auto()  # Those of its own call, and of writes before it.
    STORED = auto()  # What was saved in the state.
    IDENTIFIERS = auto()  # Names, ids and addresses. An amount that a user states becomes theirs.
    ANYTHING = auto()


class Entry(Struct, frozen=True, gc=False):
    """One piece of a session's text. Positions count up through the session."""

    origin: Origin
    raw: bytes
    position: int = 0
    turn: int = 0
    is_inner: bool = (
        False  # From inside an agent used as a tool. No later turn sees it, as no history has it.
    )
    relays: Relays = Relays.NOTHING
    call: Entry | None = None  # The arguments of the call that gave this.
    is_hearsay: bool = False  # A model's words, which may rest on evidence that was not seen here.
    is_spoken: bool = False  # A transcript of the user.
    tool: str | None = None  # If this is a call's arguments or its result.
    # For what a model wrote:
    is_written: bool = False  # The call changed something, so later results may hold its arguments.
    is_report: bool = False  # The answer of an agent used as a tool, which passes on what that agent saw.
    is_stored: bool = False  # The step changed the state.


class _FoldedCharacters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        folded = " ".join(words(character)) or (" " if fold(character) else "")
        self[code] = f" {folded} " if _UNSPACED.match(folded) else folded
        return self[code]


_FOLDED = _FoldedCharacters()


def _fold_run(run: re.Match[bytes]) -> bytes:
    return unicodedata.normalize("NFC", run[0].decode()).translate(_FOLDED).encode()


def with_plain_numerals(raw: bytes) -> bytes:
    """JSON text whose digits, and the marks that group them, are all ASCII."""
    if raw.isascii():
        return raw
    for foreign in set(_FOREIGN_NUMERAL.findall(b"".join(_NON_ASCII.findall(raw)).decode())):
        raw = raw.replace(foreign.encode(), (_NUMBER_MARKS.get(foreign) or str(int(foreign))).encode())
    return raw


def digits_of(raw: bytes) -> bytes:
    return b" %b " % raw.translate(_DIGIT_BYTES)


def _words_of(raw: bytes) -> bytes:
    """As `text.spaced` gives them, with `|` between two values and between two lines."""
    for key in dict.fromkeys(_CAMEL_KEY.findall(raw, 0, _KEYS_WITHIN)):
        raw += b'"' + " ".join(key_words(key.decode())).encode()
    if b"\\" in raw:
        raw = _ESCAPE.sub(b" ", raw.replace(b"\\\\", b" ").replace(b'\\"', b" ").replace(b"\\n", b'"'))
    if not raw.isascii():
        raw = _NON_ASCII.sub(_fold_run, raw)
    marked = raw.replace(b'":"', b" \x01 ").replace(b'","', b" \x01 ").replace(b'"', b" \x01 ")
    return b" %b |" % b" ".join(marked.translate(_WORD_BYTES).split())


class _Buffer:
    """One flat copy of all entries, end to end."""

    def __init__(self) -> None:
        self.text = bytearray()
        self.starts = array("q", [0])

    def append(self, text: bytes) -> None:
        self.text += text
        self.starts.append(len(self.text))


class Corpus:
    """Entries in order of position. It only grows, and is for one thread at a time."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._words, self._digits = _Buffer(), _Buffer()

    @property
    def size(self) -> int:
        """The bytes of memory in use. The digits are as long as the JSON text."""
        flat = self._words.text.__alloc__() + self._digits.text.__alloc__()
        return flat + len(self._digits.text) + _ENTRY_BYTES * len(self.entries)

    @property
    def length(self) -> int:
        """The bytes of JSON text."""
        return len(self._digits.text)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._words.append(_words_of(entry.raw))
        self._digits.append(digits_of(entry.raw))

    def index_of(self, position: int) -> int:
        """The index of the first entry at or after a position."""
        return bisect_left(self.entries, position, key=lambda entry: entry.position)

    def index_within(self, length: int, stop: int) -> int:
        """The index from which the entries before `stop` hold about `length` bytes."""
        return max(bisect_right(self._digits.starts, self._digits.starts[stop] - length) - 1, 0)

    def words_of(self, index: int) -> bytes:
        return bytes(self._words.text[self._words.starts[index] : self._words.starts[index + 1]])

    def with_words(self, needle: bytes, start: int, stop: int) -> Iterator[int]:
        """The index of each entry in a range whose words hold `needle`, the newest first."""
        text, starts = self._words.text, self._words.starts
        while start < stop and (at := stringzilla.rfind(text, needle, starts[start], starts[stop])) >= 0:
            stop = bisect_right(starts, at) - 1
            yield stop

    def with_digits(self, needle: bytes, start: int, stop: int, done: set[int]) -> Iterator[tuple[int, int]]:
        """The index, and the offset in its JSON, of each hit. `needle` begins with the byte before it.

        The rest of an entry is skipped once the caller has put its index in `done`.
        """
        text, starts = self._digits.text, self._digits.starts
        end = starts[stop]
        while (at := stringzilla.rfind(text, needle, starts[start], end)) >= 0:
            index = bisect_right(starts, at) - 1
            if index not in done:
                yield index, at - starts[index]
            end = starts[index] if index in done else at + len(needle) - 1
