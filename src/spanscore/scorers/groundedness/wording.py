"""How closely a text's wording follows the evidence, and the fitted model that weighs all the signals."""

from __future__ import annotations

import json
from collections import Counter
from functools import cache
from importlib.resources import files
from itertools import groupby, islice, pairwise
from math import exp, log1p
from statistics import fmean
from typing import NamedTuple

from spanscore.score import Finding
from spanscore.scorers.evidence.queries import has_phrase, places_of
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.contradictions import fields_at_odds
from spanscore.scorers.groundedness.findings import NOT_IN_EVIDENCE
from spanscore.scorers.groundedness.lexicon import STOP_WORDS
from spanscore.scorers.groundedness.negation import DENYING, denials
from spanscore.scorers.groundedness.situation import StemsIn
from spanscore.scorers.groundedness.tracing import Trace
from spanscore.scorers.groundedness.vocabulary import is_proper_noun, word_class
from spanscore.scorers.language import latin_language, main_script
from spanscore.scorers.text import stems, words

_MAX_CLAIMS = 100
_MAX_WORDS = 200
_RECENT_SOURCES = 12
_MAX_DENIALS = 200
_MAX_PAIRED_BYTES = 60_000
_FIRST_PERSON = frozenset({"i", "me", "my"})


class Wording(NamedTuple):
    features: dict[str, float]
    overlap: float  # The share of content words that the evidence has.
    size: int  # How many content words the text has.
    weakest: Claim
    comparable: bool  # False when the text and the evidence are in different languages.
    shows_names: bool  # False in a script without capitals, where an invented name looks like any word.


def compare_wording(
    trace: Trace, findings: list[Finding], doubtful: list[Finding], view: View, *, by_wording: bool
) -> Wording:
    recent = view.latest(4, "tool", "user")
    lately = b"".join(source.words for source in recent)
    is_known = StemsIn([*view.latest(_RECENT_SOURCES, "tool", "user", "state"), *view.prompt()])
    claims = trace.claims[:_MAX_CLAIMS]
    counts: Counter[str] = Counter()
    novel: set[str] = set()
    novelty, longest_run = [], 0
    is_data = any(source.is_data for source in recent)
    denied = set() if is_data else _denied_in(lately)
    for claim in claims:
        said = words(claim.text)[:_MAX_WORDS]
        telling = [word for word in said if word not in STOP_WORDS and not word[0].isdigit()]
        content = stems(telling)
        is_new = [not is_known(stem) for stem in content]
        novel.update(word for word, new in zip(telling, is_new, strict=True) if new)
        novelty.append(sum(is_new) / (len(content) + 1))
        longest_run = max([longest_run, *(len(list(run)) for new, run in groupby(is_new) if new)])
        counts.update(
            content=len(content), unknown=sum(is_new), numbers=sum(word[0].isdigit() for word in said)
        )
        counts.update(_phrasing(said, lately, is_known.words))
        if not is_data:
            counts.update(
                personal=not _FIRST_PERSON.isdisjoint(said),
                denials=any(map(denied.isdisjoint, denials(said))),
            )
    text = "\n".join(claim.text for claim in claims)
    kinds = Counter(finding.kind for finding in findings)
    contradicted = sum(finding.problem != NOT_IN_EVIDENCE for finding in findings)
    unfound = [each for each in (*findings, *doubtful) if each.problem == NOT_IN_EVIDENCE]
    null_fields, undenied_fields = fields_at_odds(
        text, [record for source in recent for record in source.first_record()]
    )
    features = {
        "novel_share": counts["unknown"] / (counts["content"] + 1),
        "novel_words": log1p(len(novel)),
        "novel_things": log1p(sum(word_class(word) == "things" for word in novel)),
        "novel_verbs": log1p(sum(word_class(word) == "verbs" for word in novel)),
        "novel_proper_nouns": log1p(sum(map(is_proper_noun, novel))),
        "numbers": log1p(counts["numbers"]),
        **_distant_pairs(claims if by_wording else [], lately),
        "novel_small_words": log1p(counts["small_words"]),
        "longest_novel_run": log1p(longest_run),
        "worst_claim": max(novelty),
        "new_pairs": counts["new_pairs"] / (counts["pairs"] + 1),
        "has_findings": float(bool(kinds)),
        "names": log1p(sum(each.kind == "name" for each in unfound)),
        "values": log1p(sum(each.kind != "name" for each in unfound)),
        "expected_faults": log1p(sum(each.confidence for each in (*findings, *doubtful))),
        "indirect_values": log1p(len(trace.worked_out) + trace.undecided),
        "stray_numbers": log1p(counts["stray_numbers"]),
        "contradictions": log1p(contradicted),
        "null_fields": log1p(null_fields),
        "undenied_fields": log1p(undenied_fields),
        "personal_claims": counts["personal"] / len(claims),
        "new_denials": counts["denials"] / len(claims),
        "is_data": float(is_data),
        "length_on_data": log1p(counts["content"]) * is_data,
    }
    return Wording(
        features,
        1 - counts["unknown"] / counts["content"] if counts["content"] else 0.0,
        counts["content"],
        claims[novelty.index(max(novelty))],
        by_wording and _comparable(text, recent),
        main_script(text) in ("LATIN", "CYRILLIC", "GREEK", None),
    )


def _phrasing(said: list[str], lately: bytes, known: bytes) -> dict[str, int]:
    """A stray number is one that the evidence never has beside either of its neighbours."""
    is_new = [not has_phrase(lately, f"{one} {other}") for one, other in pairwise(said)]
    return {
        "pairs": len(is_new),
        "new_pairs": sum(is_new),
        "stray_numbers": sum(
            word[0].isdigit() and all(is_new[max(at - 1, 0) : at + 1]) for at, word in enumerate(said)
        ),
        "small_words": sum(word in STOP_WORDS and not has_phrase(known, word) for word in said),
    }


def _distant_pairs(claims: list[Claim], lately: bytes) -> dict[str, float]:
    """How often a claim joins two words that the evidence has, but never near each other."""
    if not claims or len(lately) > _MAX_PAIRED_BYTES:
        return {"distant_pairs": 0.0, "distant_numbers": 0.0}
    known = stems(word for word in lately.decode().split() if word not in STOP_WORDS)
    near = {pair for gap in range(1, 5) for pair in zip(known, known[gap:], strict=False)}
    held, shares, numbers = set(known), [], 0
    for claim in claims:
        said = stems(word for word in words(claim.text)[:_MAX_WORDS] if word not in STOP_WORDS)
        pairs = list(pairwise(filter(held.__contains__, said)))
        distant = [pair for pair in pairs if pair not in near and pair[::-1] not in near]
        shares.append(len(distant) / (len(pairs) + 2))
        numbers += sum(one[0].isdigit() or other[0].isdigit() for one, other in distant)
    return {"distant_pairs": fmean(shares), "distant_numbers": log1p(numbers)}


def _denied_in(spaced_words: bytes) -> set[str]:
    """The stems of what the evidence negates."""
    starts = (at for word in DENYING for at in islice(places_of(spaced_words, f" {word} "), _MAX_DENIALS))
    windows = (spaced_words[at : at + 80].decode(errors="ignore").split() for at in starts)
    return set().union(*(next(denials(window), set()) for window in windows))


def _comparable(text: str, recent: list[Source]) -> bool:
    evidence = " ".join(source.excerpt[:1000] for source in recent if source.origin == "tool")
    same_language = latin_language(text) in (None, latin_language(evidence) or "english")
    return same_language and main_script(evidence) in (None, main_script(text))


def likelihood(features: dict[str, float]) -> float:
    """The fitted chance that a text with these features is grounded."""
    bias, weights = fitted_model()
    logit = bias + sum(weight * features.get(name, 0.0) for name, weight in weights.items())
    return 1 / (1 + exp(-max(min(logit, 30), -30)))


@cache
def fitted_model() -> tuple[float, dict[str, float]]:
    model = json.loads(files(__package__).joinpath("weights.json").read_text(encoding="utf-8"))
    return model["bias"], model["weights"]
