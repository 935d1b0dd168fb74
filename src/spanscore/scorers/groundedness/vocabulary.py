"""How common an English word is, and whether it is mostly a name."""

from __future__ import annotations

from functools import cache, lru_cache
from importlib.resources import files
from math import log
from typing import NamedTuple

from spanscore.scorers.text import stems


class _Ranks(NamedTuple):
    by_stem: dict[str, int]  # Of words in lower case.
    lower: dict[str, int]
    capitalised: dict[str, int]
    size: int


@cache
def _ranks() -> _Ranks:
    listed = files(__package__).joinpath("vocabulary.txt").read_text(encoding="utf-8").split("\n")[1].split()
    ranked = list(enumerate(listed, 1))[::-1]
    lower = {word: rank for rank, word in ranked if word.islower()}
    capitalised = {word.lower(): rank for rank, word in ranked if not word.islower()}
    return _Ranks(dict(zip(stems(lower), lower.values(), strict=True)), lower, capitalised, len(listed))


@lru_cache(maxsize=4096)
def commonness(word: str) -> float:
    """From 0, for a folded word that has no form in lower case, up to 1 for the commonest."""
    rank = _ranks().by_stem.get(stems([word])[0])
    return 0.0 if rank is None else 1 - log(rank) / log(2 * _ranks().size)


def is_proper_noun(word: str) -> bool:
    """Whether a folded word is well known, and more often has a capital than not."""
    ranks = _ranks()
    return ranks.capitalised.get(word, ranks.size + 1) < ranks.lower.get(word, ranks.size + 1)
