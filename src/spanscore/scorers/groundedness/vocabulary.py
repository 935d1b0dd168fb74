"""What is known of an English word: how common it is, its class, and whether it is a name."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from math import log
from typing import NamedTuple

from spanscore.scorers.text import stems

WORD_CLASSES = ("things", "notions", "verbs", "qualities")


class _Vocabulary(NamedTuple):
    by_stem: dict[str, int]  # The ranks of words in lower case.
    proper: frozenset[str]
    size: int
    classes: dict[str, str]
    famous: frozenset[str]


@cache
def _vocabulary() -> _Vocabulary:
    document = json.loads(files(__package__).joinpath("vocabulary.json").read_text(encoding="utf-8"))
    ranked = list(enumerate(document["ranked"].split(), 1))[::-1]
    lower = {word: rank for rank, word in ranked if word.islower()}
    proper = {word.lower() for rank, word in ranked if rank < lower.get(word.lower(), len(ranked) + 1)}
    return _Vocabulary(
        dict(zip(stems(lower), lower.values(), strict=True)),
        frozenset(proper),
        len(ranked),
        {word: name for name in WORD_CLASSES for word in document[name].split()},
        frozenset(document["famous"].split()),
    )


@lru_cache(maxsize=4096)
def commonness(word: str) -> float:
    """From 0, for a folded word that has no form in lower case, up to 1 for the commonest."""
    rank = _vocabulary().by_stem.get(stems([word])[0])
    return 0.0 if rank is None else 1 - log(rank) / log(2 * _vocabulary().size)


def is_proper_noun(word: str) -> bool:
    """Whether a folded word is well known, and more often has a capital than not."""
    return word in _vocabulary().proper


@lru_cache(maxsize=4096)
def word_class(word: str) -> str | None:
    """One of `WORD_CLASSES`, by a folded word's commonest use. "Lantern" is a thing, "insight" a notion."""
    (stem,), classes = stems([word]), _vocabulary().classes
    forms = (word, word.removesuffix("s"), f"{word[:-3]}y", stem, f"{stem}e")
    return next((classes[form] for form in forms if form in classes and stems([form]) == [stem]), None)


def is_famous(name: Sequence[str]) -> bool:
    """Whether a dictionary lists the name, as it does "Lima" and "World Health Organization"."""
    return "_".join(name) in _vocabulary().famous
