"""Words and sentences in any script."""

from __future__ import annotations

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import Stemmer

# Scripts that put no spaces between words (or, in Hangul, before particles). Each character is a token.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
_TOKEN = re.compile(f"[{UNSPACED}]|(?:[^\\W_{UNSPACED}]|[{_MARKS}])+")
_TOKEN_OR_BREAK = re.compile(f"\n|{_TOKEN.pattern}")
_ASCII_WORDS = bytes(code if chr(code).isalnum() or code == 10 else 32 for code in range(256))
_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u065f\u0591-\u05c7]")
_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d")
_LETTER_VARIANTS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"})
_CAMEL_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])")
# A pattern that opens with one set of characters is searched several times faster.
_SENTENCE_END = re.compile(
    r"""[.!?。！？؟।\n](?:
        (?<=[.!?])(?<![.!?].)[.!?]*+["'”’)*_]*+(?=\s|$)
      | (?<=[。！？؟।])[。！？؟।]*
      | (?<=\n))""",
    re.X,
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:mrs?|ms|dr|prof|st|vs|nr|inc|ltd|jr|sr|approx|ca|bzw|apt|ave|e\.g|i\.e|z\.b|u\.s)"
    r"|(?<![\w°'’/])(?-i:[A-Z])|(?:^|\n)[\s*#>(-]*\d{1,2}|\b(?:am|vom|zum|den|bis) \d{1,2})$",
    re.I,
)
_GOES_ON = re.compile(r"(?<=[ap]\.m|etc)\. [a-z(]")
THINK_TAGS = re.compile(r"<(think|thinking|thought|scratchpad)>.*?(?:</\1>|\Z)\s*", re.I | re.S)
THOUGHTS = re.compile(
    rf"{THINK_TAGS.pattern}"
    r"|^[ \t*]*(?:thought|thinking|reasoning)\**:[^\n]*"
    r"|/\*(?:PLANNING|REPLANNING|REASONING)\*/.*?(?=/\*[A-Z_]+\*/|\Z)|/\*[A-Z_]+\*/",
    re.I | re.S | re.M,
)
_MAX_STEMS = 20_000
_stemmers = threading.local()


class Token(NamedTuple):
    word: str
    start: int
    end: int


def wordset(words: str) -> frozenset[str]:
    return frozenset(fold(words).split())


def fold(text: str) -> str:
    """Text without the differences of case, accents, width and digit script."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold()))
    bare = _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), bare)
    return unicodedata.normalize("NFC", bare).translate(_LETTER_VARIANTS)


def words(text: str) -> list[str]:
    folded = fold(text)
    return (
        folded.encode().translate(_ASCII_WORDS).decode().split()
        if folded.isascii()
        else _TOKEN.findall(folded)
    )


def spaced(text: str) -> str:
    """The words of `text`, each between single spaces, so that `in` finds a phrase. None spans two lines."""
    folded = fold(text)
    if folded.isascii():
        found = folded.encode().translate(_ASCII_WORDS).replace(b"\n", b" | ").split()
        return f" {b' '.join(found).decode()} "
    return f" {' '.join(_TOKEN_OR_BREAK.findall(folded))} ".replace("\n", "|")


def tokens(text: str, offset: int = 0) -> list[Token]:
    return [Token(fold(m[0]), m.start() + offset, m.end() + offset) for m in _TOKEN.finditer(text)]


def squash(text: str) -> str:
    """Only the letters and digits, folded: `#W-12 34` and `w1234` are the same id."""
    return "".join(words(text))


def key_words(key: str) -> tuple[str, ...]:
    """The words of an identifier in snake, kebab or camel case."""
    return _key_words(key[:120])


@lru_cache(maxsize=4096)
def _key_words(key: str) -> tuple[str, ...]:
    return tuple(words(_CAMEL_BOUNDARY.sub(" ", key)))


class _Stems(dict[str, str]):
    def __missing__(self, word: str) -> str:
        if not hasattr(_stemmers, "english"):
            _stemmers.english = Stemmer.Stemmer("english", 0)
        if len(self) >= _MAX_STEMS:
            self.clear()
        stem: str = _stemmers.english.stemWord(word)
        if len(word) < 30:
            self[word] = stem
        return stem


_stem = _Stems().__getitem__


def stems(some_words: Iterable[str]) -> list[str]:
    return list(map(_stem, some_words))


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """The character range of each sentence. A line break always ends one."""
    start = 0
    for end in _SENTENCE_END.finditer(text):
        if end[0] == "." and _ABBREVIATION.search(text, max(end.start() - 12, 0), end.start()):
            continue
        if end[0] == "." and _GOES_ON.match(text, end.start()):
            continue
        yield from _trimmed(text, start, end.end())
        start = end.end()
    yield from _trimmed(text, start, len(text))


def _trimmed(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    piece = text[start:end]
    if stripped := piece.strip():
        start += len(piece) - len(piece.lstrip())
        yield start, start + len(stripped)


def blank(text: str, pattern: re.Pattern[str]) -> str:
    """`text` with each match overwritten by spaces, so that character ranges still hold."""
    return pattern.sub(lambda match: " " * len(match[0]), text)
