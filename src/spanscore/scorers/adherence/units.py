"""The parts of an answer that rules count."""

from __future__ import annotations

import re
from collections.abc import Callable

from spanscore.scorers.text import sentences

EMOJI = re.compile("[\U0001f300-\U0001faff\u2600-\u27bf\u2b50\u23f0-\u23ff]")
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
ORDINAL = rf"(?:second[ -]to[ -]last|last|{'|'.join(_ORDINALS)}|[1-9]\d{{0,2}}-?(?:st|nd|rd|th))"
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*•+]|\d{1,3}[.)])[ \t]+(.*)", re.M)


def place_of(ordinal: str) -> slice:
    """The slice that holds the part in that place, or nothing if there are too few."""
    if ordinal.endswith("last"):
        return slice(-1, None) if ordinal == "last" else slice(-2, -1)
    at = _ORDINALS.index(ordinal) if ordinal in _ORDINALS else int(re.sub(r"\D", "", ordinal)) - 1
    return slice(at, at + 1)


def paragraphs_of(text: str) -> list[str]:
    return [part for part in re.split(r"\n[ \t]*\n", text) if any(map(str.isalnum, part))]


def sentences_of(text: str) -> list[str]:
    return [text[start:end] for start, end in sentences(text)]


def words_of(text: str) -> list[str]:
    """In lower case. "Don't" and "well-known" are one word each."""
    return re.findall(r"[^\W_]+(?:['’.,-][^\W_]+)*", text.lower())


PARTS: dict[str, Callable[[str], list[str]]] = {
    "paragraph": paragraphs_of,
    "sentence": lambda text: list(filter(words_of, sentences_of(text))),
    "line": lambda text: list(filter(str.strip, text.split("\n"))),
    "bullet": _LIST_ITEM.findall,
    "word": words_of,
}
