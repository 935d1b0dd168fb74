"""Telling what a model wrote from what a callback or a plugin wrote in its name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from google.genai import types
from rapidfuzz.distance import Indel

_WORD = re.compile(r"\S+")
_ENOUGH_KEPT = 0.8  # With less, the words that two texts share are scraps, and no claim.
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
        kept = [word.span() for block in blocks for word in words[block.b : block.b + block.size]]
        if len(kept) == len(words):
            return None
        return _only(text, kept if len(kept) >= _ENOUGH_KEPT * min(len(words), len(before)) else [])

    def added_arguments(self, call: types.FunctionCall) -> dict[str, Any]:
        own = [args for name, args in self.calls if name == call.name]
        given = (call.args or {}).items()
        return {key: value for key, value in given if not any(args.get(key, ...) == value for args in own)}


def _only(text: str, ranges: Iterable[tuple[int, int]]) -> str:
    kept = list(re.sub(r"\S", " ", text))
    for start, end in ranges:
        kept[start:end] = text[start:end]
    return "".join(kept)
