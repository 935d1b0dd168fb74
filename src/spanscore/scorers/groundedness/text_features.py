"""The context of a value in a text, as the numbers that the fitted model reads.

None counts the text's other proposals: an answer that is invented throughout must not excuse itself.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from math import log1p

from spanscore.scorers.evidence.numbers import FRAGMENT, Number, find_numbers
from spanscore.scorers.evidence.queries import has_phrase
from spanscore.scorers.evidence.values import Value
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.arithmetic import CALCULATION_CUE
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.layout import layout_of
from spanscore.scorers.groundedness.lexicon import STOP_WORDS, is_generic
from spanscore.scorers.groundedness.situation import Situation, content_stems, share
from spanscore.scorers.groundedness.vocabulary import commonness, is_famous, is_proper_noun, word_class
from spanscore.scorers.text import stems, words

_NEAR = 150
_CUES = {
    "advice": r"\b(?:should|could|might|may|would|consider|suggest\w*|advis\w+|aim|try|tip|such as|like|if"
    r"|sollte\w*)\b",
    "generality": r"\b(?:usual\w*|typical\w*|general\w*|common\w*|often|normal\w*|standard|most|rule"
    r"|guidelines?|known|called|stands for|means|recommend(?:s|ed)|advises|tends?|meist\w*|üblich\w*)\b"
    r"|일반적|一般|通常",
    "personal": r"\b(?:your|you(?:['’](?:re|ve)| have| are| owe)|our|ihre?[mnrs]?|dein\w*|votre|vos|su)\b",
    "report": r"\b(?:i|we)(?:['’]ve| have)? (?:found|recommend|\w+ed)\b|\b(?:currently|now|today|tomorrow)\b",
    "intent": r"\b(?:let me|let['’]s|i['’]ll|i will|i['’]m going|i need|next)\b",
}
_CUE_PATTERNS = {name: re.compile(pattern, re.I) for name, pattern in _CUES.items()}
HEDGE = re.compile(
    r"(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|above|below|than|some|etwa|rund|ca\.)"
    r"|[~≈约約약])\W{0,3}$",
    re.I,
)
_REFERS_BACK = re.compile(r"\W*(?:He|She|It|Its|They|Their|His|Her|You|Your)\b")
_CODE_OF_LAW = re.compile(r" (?:C\.?F\.?R|U\.?S\.?C)\b")
_CITATION = re.compile(r"(?:§|\b[A-Z][A-Z.-]{2,}|\b[A-Z][a-z]+) ?$")


def is_file_name(text: str) -> bool:
    return re.search(r"\.[a-z]{2,4}$", text) is not None and "@" not in text


def text_features(
    value: Value, claim: Claim, text: str, supported: Sequence[Value], view: View, hints: dict[str, float]
) -> dict[str, float]:
    """`hints` are the features that tracing the value gave."""
    situation = Situation.of(view)
    at, end = value.start - claim.start, value.end - claim.start
    before, after = claim.text[max(at - 300, 0) : at], claim.text[end : end + 300]
    context = f"{before} {after}"
    around = content_stems(context)
    beside = [*content_stems(before[-40:])[-2:], *content_stems(after[:30])[:1]]
    near = [each for each in supported if abs(each.start - value.start) <= _NEAR]
    above = text[max(claim.start - 200, 0) : claim.start]
    opening = content_stems(before)
    is_in_own_call = all(map(situation.in_calls, stems(words(value.text))))
    features = {
        **hints,
        **situation.features,
        **layout_of(text, value.start, value.end),
        **{name: cue.search(context) is not None for name, cue in _CUE_PATTERNS.items()},
        f"is_{value.kind}": 1,
        "advice_above": any(_CUE_PATTERNS[name].search(above) for name in ("advice", "generality")),
        "claim_words": len(around),
        "text_size": round(log1p(len(text)), 1),
        "claim_in_results": share(map(situation.in_results, around)),
        "claim_in_request": share(map(situation.in_request, around)),
        "claim_in_prompt": share(map(situation.in_prompt, around)),
        "claim_fits_a_tool": situation.fit_of_a_tool(around),
        "beside_in_results": share(map(situation.in_results, beside)),
        "beside_a_key": not situation.key_stems.isdisjoint(beside),
        "supported_in_claim": min(sum(claim.start <= each.start < claim.end for each in near), 3),
        "supported_near": min(len(near), 5),
        "supported_alike": min(sum(each.kind == value.kind for each in near), 3),
        "in_own_call": is_in_own_call,
        "hedged": HEDGE.search(before[-24:]) is not None,
        "request_has_a_number": any(each.numbers for each in situation.asked[:1]),
        "cited": _CITATION.search(before[-24:]) is not None,
        "own_file": is_in_own_call and is_file_name(value.text),
        "is_subject": not opening,
        "subject_is_known": _REFERS_BACK.match(claim.text) is not None
        or any(map(situation.in_results, opening[:1])),
        "remark": _CUE_PATTERNS["intent"].match(claim.text) is not None,
    }
    features |= _parallel_lines(value, text, supported)
    is_qualified = any(
        features[name] for name in ("advice", "generality", "advice_above", "asks_to_invent", "intent")
    )
    features["bare_report"] = features["has_results"] and not is_qualified
    if value.kind == "name":
        lowered = (text + situation.sample)[:60_000]
        features["lower_case_elsewhere"] = share(f" {word}" in lowered for word in words(value.text))
        features["unsaid_names"] = min(sum(each not in text for each in situation.names), 3)
        features["gloss"] = before.endswith("(") and not before[-4:].isascii() and value.text.isascii()
        features |= name_features(value.text, situation) | _acronym(value.text, before + after, situation)
        is_title = features["heading"] or features["colon_follows"]
        is_label = (
            features["heading"] and features["table_cell"] and _is_label(value.text, claim.text, situation)
        )
        is_plain = features["things"] <= 0.5 and not features["unknown_words"] + features["proper_nouns"]
        is_offered = not (
            is_title or hints["may_be_a_word"] or features["asks_to_invent"] or features["generality"]
        )
        return features | {
            # "Try Green Lotus": a name like a business's, and little else, in a short text.
            "bare_pointer": is_offered
            and len(around) <= 2
            and len(text) < 120
            and len(value.text.split()) > 1
            and features["things"] >= 0.5
            and not features["famous"],
            "plain_title": is_title and is_plain and not features["parallel_lines"],
            "column_label": is_label,
            "names_a_field": features["colon_follows"]
            and not features["proper_nouns"]
            and any(word[:4] == key[:4] for word in words(value.text) for key in situation.key_stems),
            "coined": features["unknown_words"] > 0
            and features["bare_report"]
            and not (hints["may_be_a_word"] or is_label),
            "famous_aside": features["famous"] and features["claim_in_results"] < 0.3,
        }
    if value.kind == "number" and value.readings:
        anchors = [*beside, *(each.text.lower() for each in near if each.kind in ("name", "id"))][:5]
        features["rivals"] = _rivals(value, anchors, text, situation)
        features |= _omitted(value, text, situation)
        features["lone_misquote"] = features["like_one_unsaid"] and not (is_qualified or supported)
        return features | _number_features(value, before, after, situation)
    is_another_day = value.kind == "date" and situation.names_a_day and not (is_qualified or supported)
    return features | {"shape_in_evidence": situation.has_shape_of(value.text), "another_day": is_another_day}


def _is_label(cell: str, header: str, situation: Situation) -> bool:
    """Whether a header's cell is plain words or short forms, in a table that does not compare records."""
    is_plain = all(len(word) < 5 or word_class(word) or commonness(word) for word in words(cell))
    return is_plain and not any(name in header for name in situation.names)


def _parallel_lines(value: Value, text: str, supported: Sequence[Value]) -> dict[str, float]:
    """Whether other lines that open alike have a supported value of this kind in the same place."""

    def opening(start: int) -> str:
        return re.sub(r"\w+", "w", text[max(text.rfind("\n", 0, start) + 1, start - 80) : start])

    own = opening(value.start)
    near = (each for each in supported if each.kind == value.kind and abs(each.start - value.start) < 1000)
    return {"parallel_lines": min(sum(opening(each.start) == own for each in near), 2)}


def _rivals(value: Value, anchors: list[str], text: str, situation: Situation) -> int:
    """How many of the words beside a number stand beside a like number in a result, which the text omits."""
    own = value.readings[0]
    places = [list(situation.beside(each)) for each in anchors if len(each) > 2 or not each.isascii()]
    if not any(places):
        return 0
    said = {
        readings[0].value
        for _, _, readings in find_numbers(text[max(value.start - 200, 0) : value.end + 200])
    }

    def is_like(other: Number) -> bool:
        is_near = bool(other.value) and 0.4 <= abs(own.value / other.value) <= 2.5
        return (
            is_near
            and other.value not in said
            and (other.precision < 1 or own.precision >= 1 or own.value % 1 == 0)
        )

    return sum(
        any(is_like(readings[0]) for around in beside for _, _, readings in find_numbers(around))
        for beside in places
    )


@lru_cache(maxsize=2)  # Each value of a text asks.
def _numbers_in(text: str) -> tuple[list[int], list[float]]:
    found = list(find_numbers(text))
    return [start for start, _, _ in found], [abs(readings[0].value) for _, _, readings in found]


def _omitted(value: Value, text: str, situation: Situation) -> dict[str, float]:
    """A misquoted number leaves the right one unsaid. One that is worked out mostly comes with its parts."""
    own, (starts, sizes) = value.readings[0], _numbers_in(text)
    said = set(sizes[bisect_left(starts, value.start - 1000) : bisect_left(starts, value.end + 1000)])
    given = {
        abs(each.value)
        for source in situation.results[:3]
        for each in source.numbers
        if each.unit != FRAGMENT
    } - {0}
    unsaid = [each for each in given - said if (each % 1 > 0) == (own.value % 1 > 0)]
    return {
        "like_one_unsaid": any(0.55 <= abs(own.value) / each <= 1.8 for each in unsaid),
        "share_said": round(share(each in said for each in given), 1),
    }


def name_features(name: str, situation: Situation) -> dict[str, float]:
    said = [word for word in words(name) if word not in STOP_WORDS] or [""]
    roots, classes = stems(said), list(map(word_class, said))
    return {
        "name_words": min(len(said), 4),
        "least_common": round(min(map(commonness, said)), 2),
        "proper_nouns": share(is_proper_noun(word) and not _is_plainly_a_notion(word) for word in said),
        "generic_words": share(map(is_generic, said)),
        "things": share(each == "things" for each in classes),
        "notions": share(each in ("notions", "verbs") for each in classes),
        "ends_in_a_notion": classes[-1] == "notions",
        "unknown_words": share(
            not (word_class(word) or commonness(word) or is_proper_noun(word)) for word in said
        ),
        "famous": is_famous(words(name)),
        "ends_generic": is_generic(said[-1]),
        "has_acronym": any(word[1:] != word[1:].lower() for word in name.split()),
        "caseless": name.lower() == name.upper(),
        "words_in_evidence": share(
            situation.in_results(each) or situation.in_request(each) or situation.in_prompt(each)
            for each in roots
        ),
    }


def _is_plainly_a_notion(word: str) -> bool:
    """Some have a capital more often than not only because they head tables, as "Attendance" does."""
    return word_class(word) == "notions" and len(word) > 7 and not is_famous([word])


def _acronym(name: str, around: str, situation: Situation) -> dict[str, float]:
    """Whether the name is an acronym of the evidence spelt out, or the reverse."""
    initials = "".join(word[0] for word in re.split("[ -]", name) if word[:1].isupper())
    said = f"{around} {situation.request} {situation.sample}"
    if name.isupper() and name.isalpha() and len(name) > 2:
        spelt = "[ -]".join(f"{letter}[a-z]+" for letter in name[:8])
        return {"spells_out": re.search(rf"\b{spelt}", said) is not None}
    may_be_said = len(initials) > 1 and initials in said
    return {"spells_out": may_be_said and re.search(rf"\b{re.escape(initials)}s?\b", said) is not None}


def _number_features(value: Value, before: str, after: str, situation: Situation) -> dict[str, float]:
    number = value.readings[0]
    size, dimension = abs(number.value), number.unit.dimension if number.unit else ""
    digits = "".join(filter(str.isdecimal, value.text)).strip("0")
    others = [abs(each.value) for source in situation.results[:3] for each in source.numbers if each.value]
    counted = words(after[:20])[:1]
    return {
        "money": dimension == "money",
        "percent": dimension == "ratio",
        "duration": dimension == "time",
        "significant_digits": min(len(digits), 5),
        "single_digit": size < 10 and number.precision >= 1,
        "year": not dimension and 1500 <= size <= 2100 and value.text.isdecimal(),
        "in_range": bool(
            re.search(r"\d\W? ?(?:[-–~]|to) ?$", before) or re.match(r" ?(?:[-–~]|to) ?\W?\d", after)
        ),
        "like_sized": any(0.5 <= size / other <= 2 for other in others),
        "unit_in_results": any(
            has_phrase(each.words, word) for each in situation.results for word in counted
        ),
        "calculates": CALCULATION_CUE.search(f"{before} {after}") is not None,
        "section": "§" in before[-12:] + after[:12] or _CODE_OF_LAW.match(after) is not None,
        "in_working": bool(re.search("[=×→≈]", before[-40:] + after[:40])),
    }
