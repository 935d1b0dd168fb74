"""Rules on length, and on how often something occurs."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from spanscore.scorers.adherence.bounds import AMOUNT, Bound, bound_of
from spanscore.scorers.adherence.directives import Directive
from spanscore.scorers.adherence.grammar import ANSWER
from spanscore.scorers.adherence.rule import Binds, TextRule
from spanscore.scorers.adherence.units import EMOJI, paragraphs_of, words_of
from spanscore.scorers.text import sentences

_DIVIDER = re.compile(r"\s?\*\*\*\s?")
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*•+]|\d{1,3}[.)])[ \t]", re.M)
_BULLET = re.compile(r"^([ \t]*)[-*•+][ \t]", re.M)
_CONJUNCTIONS = frozenset(["and", "but", "for", "nor", "or", "so", "yet"])
_CAPITALS = r"(?:all[ -])?(?:capital(?:ized)?|caps|upper ?case)"
# The count is of a part of the answer, or of something else altogether.
_OF_A_PART = re.compile(
    r"\b(?:each|every|per)\b(?! (?:of your )?(?:answer|respons|repl|message|turn|output|separated))"
    r"|\b(?:title|headline|subject|heading|field|query|queries|intro\w*|conclusion|tagline|name"
    r"|caption)s?\b\W{0,3}"
    r"(?:\w+ )?(?:must|should|of|is|to|with|under|in|\(|at|max)|\b(?:first|last|following|these"
    r"|those|next|given|start with|end with|followed by) ?$"
)


def _count_paragraphs(text: str) -> tuple[int, ...]:
    found = paragraphs_of(text)
    return len(found), sum(not part.lstrip().startswith("#") or "\n" in part.strip() for part in found)


def _count_sentences(text: str) -> tuple[int, ...]:
    found = [text[start:end] for start, end in sentences(text) if any(map(str.isalpha, text[start:end]))]
    return (max(sum(each.rstrip("\"'”’)*_")[-1:] in ".!?。！？؟।" for each in found), min(len(found), 1)),)


def _count_words(text: str) -> tuple[int, ...]:
    return sum(any(map(str.isalnum, each)) for each in text.split()), len(re.findall(r"\w+", text))


def _count_bullets(text: str) -> tuple[int, ...]:
    indents = _BULLET.findall(text)
    return (len(indents), indents.count(min(indents))) if indents else (len(_LIST_ITEM.findall(text)),)


def _count_capital_words(text: str) -> tuple[int, ...]:
    found = [word for word in re.findall(r"[^\W\d_][\w'-]*", text) if word.isupper()]
    return (len(found),)


def _count_highlights(text: str) -> tuple[int, ...]:
    return (sum(bool(each.strip("* ")) for each in re.findall(r"\*\*[^\n*]+\*\*|\*[^\n*]+\*", text)),)


def _count_palindromes(text: str) -> tuple[int, ...]:
    return (sum(len(word) > 2 and word == word[::-1] for word in words_of(text)),)


def _count_numbers(text: str) -> tuple[int, ...]:
    """With and without the numbers of a list."""
    return tuple(len(re.findall(r"\d+(?:[.,]\d+)*", each)) for each in (text, _LIST_ITEM.sub("", text)))


Counter = Callable[[str], tuple[int, ...]]
_UNITS: dict[str, tuple[str, Counter]] = {
    "words in capitals": (rf"words? (?:\w+ ){{0,4}}{_CAPITALS}|{_CAPITALS} words?", _count_capital_words),
    "different words": (
        r"(?:unique|distinct) words",
        lambda text: (len(set(words_of(text))), len(set(text.lower().split()))),
    ),
    "palindromes": (r"(?:single-word )?palindromes", _count_palindromes),
    "coordinating conjunctions": (
        r"coordinating conjunctions",
        lambda text: (len(_CONJUNCTIONS.intersection(words_of(text))),),
    ),
    "numbers": (r"numbers(?= in (?:the|your) (?:response|answer))", _count_numbers),
    "emoji": (r"emojis?", lambda text: (len(EMOJI.findall(text)),)),
    "questions": (
        r"questions?(?= (?:per|in each|at a time))",
        lambda text: (len(re.findall(r"[?？]+", text)),),
    ),
    "words": (r"words?", _count_words),
    "sentences": (r"sentences?", _count_sentences),
    "characters": (r"char(?:acter)?s?", lambda text: (len(text.strip()),)),
    "paragraphs": (r"paragraphs?|stanzas?", _count_paragraphs),
    "bullet points": (r"bullet(?:ed)?(?:[ -]?points?|s)?", _count_bullets),
    "lines": (r"lines?(?! breaks?)", lambda text: (sum(bool(line.strip()) for line in text.split("\n")),)),
    "placeholders": (r"placeholders?", lambda text: (len(re.findall(r"\[[^\[\]\n]*\]", text)),)),
    "hashtags": (r"hashtags?", lambda text: (len(re.findall(r"#\w+", text)),)),
    "exclamation marks": (r"exclamation (?:marks?|points?)", lambda text: (text.count("!"),)),
}
_FILLER = (
    r"(?:(?:short|brief|concise|complete|full|clear|single|markdown|different|separate|simple|main"
    r"|key),? ){0,2}"
)
_UNIT = "|".join(f"(?P<u{at}>{pattern})" for at, (pattern, _) in enumerate(_UNITS.values()))
_COUNTED = re.compile(rf"{AMOUNT}[ -]{_FILLER}(?:{_UNIT})\b")
_NUMBER_OF = re.compile(
    rf"\bnumber of (?:{_UNIT})(?: letters)?(?: in (?:your|the) {ANSWER})? (?:should|must) "
    rf"(?:[a-z]+ ){{1,4}}?{AMOUNT}\W*$"
)
_TIMES = re.compile(
    rf"{AMOUNT}(?: times?\b|(?:(?<=once)|(?<=twice)|(?<=thrice))(?! (?:the|you|a|an|it|they|all)\b))"
)
_SECTIONS = re.compile(
    rf"{AMOUNT}[ -](?:\w+ ){{0,2}}?(?:sections?|parts?|phrases?|words?|names?|keywords?|ideas|points"
    r"|texts?)\b"
)
_TERM = re.compile(
    r"\b(?P<kind>letter|character|(?:key)?word|phrase|term|name)s? (?:of )?[\"'“‘`]?(?P<term>"
    r"(?<=[\"'“‘`])[^\"'”’`]{1,60}|[^\s,.]{1,40})"
)


def compile_counts(directive: Directive, instruction: str) -> Iterator[TextRule]:
    bare = directive.bare
    if (
        re.search(r"highlight|italic|\bbold", bare)
        and "capital" not in bare
        and not directive.is_negated(len(bare) // 2)
    ):
        match = _SECTIONS.search(bare) or _TIMES.search(bare)
        if match and (bound := bound_of(directive, match)):
            yield _rule(
                "highlights", bound._replace(high=math.inf) if not bound.stated else bound, _count_highlights
            )
            return
    if banned := re.search(
        r"\b(?:without|not|never|avoid) (?:us\w+|includ\w+|contain\w*) the letter \W?([a-z])\b",
        directive.text,
        re.I,
    ):
        yield _occurrences(banned[1], Bound(0, 0))
    yield from _frequencies(directive)
    if (match := _NUMBER_OF.search(bare)) and (bound := bound_of(directive, match)) and bound.stated:
        unit, (_, count) = next(item for at, item in enumerate(_UNITS.items()) if match[f"u{at}"])
        yield _rule(unit, bound, count)
    for match in _COUNTED.finditer(bare):
        unit, (_, count) = next(item for at, item in enumerate(_UNITS.items()) if match[f"u{at}"])
        bound = bound_of(directive, match)
        sentence_start = max(bare.rfind(",", 0, match.start()), 0) if unit == "paragraphs" else 0
        if (
            bound is None
            or _OF_A_PART.search(bare[sentence_start : match.start()])
            or re.match(
                rf" (?:each|per|for each|apiece)\b(?! separated| turn| {ANSWER})", bare[match.end() :]
            )
        ):
            continue
        if re.match(r" or \w+ " + unit[:4], bare[match.end() :]):
            continue
        if not bound.stated:
            if not _is_about_the_answer(bare, match, unit):
                continue
            if unit in ("words", "characters") and bound.low > 10:
                bound = Bound(bound.low // 2, bound.high * 2)
            elif unit in ("placeholders", "hashtags"):
                bound = Bound(bound.low, math.inf)
        if unit == "paragraphs" and "***" in instruction:
            count = _count_divided
        yield _rule(unit, bound, count)
    if (
        "***" in instruction
        and "******" not in instruction
        and (match := _SECTIONS.search(bare))
        and (
            re.search("section|part", match[0])
            and "SECTION" not in instruction
            and (bound := bound_of(directive, match))
        )
    ):
        yield _rule("parts divided by ***", bound, _count_divided)


def _count_divided(text: str) -> tuple[int, ...]:
    return (sum(bool(part.strip()) for part in _DIVIDER.split(text)),)


def _is_about_the_answer(bare: str, match: re.Match[str], unit: str) -> bool:
    """A bare "two sentences" may be about the input. "In two sentences" is about the answer."""
    before = bare[: match.start()]
    asked = re.search(
        r"\b(?:in|into|with|using|use|be|have|has|contains?|includes?|as|write|give|provide|return|an?|to) $",
        before,
    )
    adds_to_more = unit in ("sentences", "words", "lines") and re.search(
        r"\b(?:include|add|start|end|begin|then|plus|and)\b", before[-30:]
    )
    return bool(asked) and not adds_to_more and not (unit == "lines" and "separat" in bare)


def _rule(unit: str, bound: Bound, count: Counter) -> TextRule:
    rule = _bounded("length", f"{bound} {unit}", bound, count)
    if unit == "words" and bound.high < 10_000:
        return replace(
            rule, offending=re.compile(rf"\A\s*+(?:\S++\s++){{{int(bound.high)}}}(?P<only>.+)", re.S)
        )
    return rule


def _bounded(topic: str, summary: str, bound: Bound, count: Counter) -> TextRule:
    binds = Binds.WORK if bound.low else Binds.ANSWER
    return TextRule(topic, summary, lambda text: bound.check(*count(text)), binds, bound.high == math.inf)


def _frequencies(directive: Directive) -> Iterator[TextRule]:
    start = 0
    for match in _TIMES.finditer(directive.bare):
        bound, subject = bound_of(directive, match), directive.text[start : match.start()]
        quotes, start = directive.quotes(start, match.start()), match.end()
        if bound is None or re.search(r"\b(?:call|invoke|tool|retry|ask)", directive.bare):
            continue
        if not bound.stated:
            bound = Bound(bound.low, math.inf)
        terms = list(_TERM.finditer(subject))
        if re.search(_CAPITALS, subject, re.I):
            yield _rule("words in capitals", bound, _count_capital_words)
        elif terms and terms[-1]["kind"] in ("letter", "character") and len(terms[-1]["term"]) == 1:
            yield _occurrences(terms[-1]["term"], bound)
        elif quotes:
            yield from (
                _occurrences(term, bound)
                for term in (quotes if re.search(r"words|each", subject) else quotes[-1:])
            )
        elif (
            terms
            and terms[-1]["kind"].endswith("word")
            and terms[-1]["term"] not in ("that", "should", "with", "in", "for")
        ):
            yield _occurrences(terms[-1]["term"], bound)


def _occurrences(term: str, bound: Bound) -> TextRule:
    def count(text: str) -> tuple[int, ...]:
        anywhere = text.lower().count(term.lower())
        whole = len(re.findall(rf"(?<!\w){re.escape(term)}(?!\w)", text, re.I))
        return anywhere, anywhere if len(term) == 1 else whole

    return _bounded("counts", f'"{term}" {bound} times', bound, count)
