"""Telling what a callback or a plugin wrote: into a request, or in the model's name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from google.genai import types
from rapidfuzz.distance import Indel

from spanscore.jsonlike import clean_text, dumps, freeze

_WORD = re.compile(r"\S+")
_MOSTLY = 0.8
_MIN_PHRASE = 4  # Where a text is not mostly kept, fewer words in a row are shared by chance.
_MAX_WORDS = 5000


@dataclass(slots=True)
class Written:
    """A model's response before any callback had it. It is not recorded: a callback may be redacting."""

    texts: list[str] = field(default_factory=list)
    calls: list[tuple[str | None, dict[str, Any]]] = field(default_factory=list)

    def add(self, content: types.Content | None) -> None:
        for part in (content and content.parts) or ():
            if part.function_call:
                self.calls.append((part.function_call.name, dict(part.function_call.args or {})))
            elif part.text:
                self.texts.append(part.text)

    def own_part_of(self, text: str) -> str | None:
        """The text with the words that code added blanked, or None if the model wrote it all."""
        original = "".join(self.texts)
        # ADK makes the answer from the arguments of this call.
        if text.strip() in original or any(name == "set_model_response" for name, _ in self.calls):
            return None
        if original.strip() and (at := text.find(original.strip())) >= 0:
            return _only(text, [(at, at + len(original.strip()))])
        words, before = list(_WORD.finditer(text)), original.split()
        blocks = Indel.editops(
            before[-_MAX_WORDS:], [word[0] for word in words[:_MAX_WORDS]]
        ).as_matching_blocks()
        shared = sum(block.size for block in blocks)
        if shared == len(words):
            return None
        least = 1 if shared >= _MOSTLY * min(len(words), len(before)) else _MIN_PHRASE
        phrases = (words[block.b : block.b + block.size] for block in blocks if block.size >= least)
        return _only(text, (word.span() for phrase in phrases for word in phrase))

    def added_arguments(self, call: types.FunctionCall) -> dict[str, Any]:
        own = [args for name, args in self.calls if name == call.name]
        given = (call.args or {}).items()
        return {key: value for key, value in given if not any(args.get(key, ...) == value for args in own)}


class Contents:
    """A request's contents before any callback had them. Nothing is copied but each result's top level."""

    def __init__(self, contents: Iterable[types.Content]) -> None:
        self._texts: set[str | None] = set()
        self._results: dict[int, dict[str, Any]] = {}  # By the `id` of the object.
        for part in (part for content in contents for part in content.parts or ()):
            self._texts.add(part.text)
            if result := part.function_response:
                self._results[id(result)] = dict(result.response or {})

    def added_in(self, contents: Iterable[types.Content]) -> Iterator[str]:
        for part in (part for content in contents for part in content.parts or ()):
            if part.text and part.text not in self._texts:
                yield clean_text(part.text)
            elif (
                (result := part.function_response)
                and result.response
                and result.response != self._results.get(id(result))
            ):
                yield dumps(freeze(result.response))


def _only(text: str, ranges: Iterable[tuple[int, int]]) -> str:
    kept = list(re.sub(r"\S", " ", text))
    for start, end in ranges:
        kept[start:end] = text[start:end]
    return "".join(kept)
