"""Rules on each sentence, line or word of the answer, on one in a given place, and on nesting."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

from spanscore.scorers.adherence.bounds import AMOUNT, Bound, bound_of
from spanscore.scorers.adherence.directives import Directive
from spanscore.scorers.adherence.grammar import ANSWER
from spanscore.scorers.adherence.rule import Binds, Outcome, TextRule
from spanscore.scorers.adherence.units import EMOJI, ORDINAL, PARTS, place_of, sentences_of, words_of

_UNIT = r"(?P<unit>sentence|paragraph|line|word|bullet(?: point)?)"
_EACH = rf"\b(?:each|every) {_UNIT}(?: (?:in|of) (?:your|the) {ANSWER})?"
_HAS = r" (?:(?:must|should) )?(?:ha(?:ve|s)|contains?|be|is|to) "
_KEYWORD = r"""(?:key ?)?word ["“']?(?P<word>[^\W\d][\w-]*)["”']?"""
Reader = Callable[[re.Match[str], Directive], TextRule | None]
_READERS: list[tuple[re.Pattern[str], Reader]] = []


def compile_patterns(clause: Directive) -> Iterator[TextRule]:
    text = clause.text.lower() if len(clause.text.lower()) == len(clause.text) else clause.bare
    for pattern, read in _READERS:
        match = pattern.search(text)
        is_quoted = match is not None and clause.bare[match.start()] == "_"
        if match and not is_quoted and not clause.is_negated(match.start()) and (rule := read(match, clause)):
            yield rule


def _reads(pattern: str) -> Callable[[Reader], Reader]:
    def register(read: Reader) -> Reader:
        _READERS.append((re.compile(pattern), read))
        return read

    return register


def _for_all(summary: str, parts: Callable[[str], list[str]], holds: Callable[[str], object]) -> TextRule:
    def check(text: str) -> Outcome:
        found = parts(text)
        wrong = next((number for number, part in enumerate(found, 1) if not holds(part)), None)
        return f"number {wrong} does not" if wrong else True if found else None

    return TextRule("format", summary, check, Binds.WORK)


def _for_pairs(summary: str, unit: str, holds: Callable[[str, str], bool]) -> TextRule:
    def check(text: str) -> Outcome:
        pairs = enumerate(pairwise(PARTS[unit](text)), 2)
        wrong = next((number for number, pair in pairs if not holds(*pair)), None)
        return f"{unit} {wrong} does not" if wrong else True

    return TextRule("format", summary, check, Binds.WORK)


def _unit(match: re.Match[str]) -> str:
    return match["unit"].split()[0]


@_reads(rf"{_EACH}(?:{_HAS}| )(?:[a-z]+ ){{1,3}}{AMOUNT} (?P<of>words|characters)\W*(?:long\W*)?$")
def _length_of_each(match: re.Match[str], clause: Directive) -> TextRule | None:
    bound, unit = bound_of(clause, match), _unit(match)
    # In an answer with several lists, "each line" or "each bullet" may mean those of one.
    if bound is None or not bound.stated or (unit != "sentence" and not re.search(ANSWER, match[0])):
        return None
    size = len if match["of"] == "characters" else lambda part: len(words_of(part))
    return _for_all(
        f"{bound} {match['of']} in each {unit}", PARTS[unit], lambda part: bound.check(size(part)) is True
    )


@_reads(r"\bemoji at the end of (?:every|each) sentence|\bend (?:every|each) sentence with an emoji")
def _emoji_after_each(match: re.Match[str], clause: Directive) -> TextRule:
    def check(text: str) -> Outcome:
        found = sentences_of(text)
        # The emoji may stand before the full stop, or after it and so at the start of the next sentence.
        ends = [one[-6:] + other[:2] for one, other in pairwise([*found, ""]) if words_of(one)]
        return all(map(EMOJI.search, ends)) or "one has none"

    return TextRule("format", "an emoji at the end of each sentence", check, Binds.WORK)


@_reads(r"\b(?:write|put|place) (?:each|every) (?P<unit>word|sentence) on (?:a new|its own|a separate) line")
def _one_a_line(match: re.Match[str], clause: Directive) -> TextRule:
    split = str.split if match["unit"] == "word" else sentences_of
    return _for_all(
        f"one {match['unit']} a line",
        PARTS["line"],
        lambda line: len(list(filter(words_of, split(line)))) <= 1,
    )


@_reads(rf"{_EACH}{_HAS}exactly (?P<step>\d+) more words? than the previous")
def _growing(match: re.Match[str], clause: Directive) -> TextRule:
    step = int(match["step"])
    summary = f"{step} more words in each {_unit(match)}"
    return _for_pairs(
        summary, _unit(match), lambda one, other: len(words_of(other)) - len(words_of(one)) == step
    )


@_reads(r"\bno two (?:consecutive|adjacent) words\b.{0,30}\bsame (?:first )?letter")
def _no_alliteration(match: re.Match[str], clause: Directive) -> TextRule:
    return _for_pairs("no two words in a row with one initial", "word", lambda one, other: one[0] != other[0])


@_reads(r"\blast word of (?:each|every) sentence\b.{0,20}\bfirst word of the next")
def _chained(match: re.Match[str], clause: Directive) -> TextRule:
    summary = "each sentence starts with the last word before it"
    return _for_pairs(summary, "sentence", lambda one, other: words_of(one)[-1:] == words_of(other)[:1])


@_reads(rf"{_EACH}.{{0,20}}\bends? with the same word (?:that )?it (?:start|beg[ai]n)")
def _framed(match: re.Match[str], clause: Directive) -> TextRule:
    summary = f"each {_unit(match)} ends with its first word"
    return _for_all(summary, PARTS[_unit(match)], lambda part: words_of(part)[:1] == words_of(part)[-1:])


@_reads(rf"{_KEYWORD} in the (?P<place>{ORDINAL}) {_UNIT}(?:, as the (?P<inner>{ORDINAL}) word)?")
def _word_in_place(match: re.Match[str], clause: Directive) -> TextRule:
    word, unit = match["word"], _unit(match)

    def check(text: str) -> Outcome:
        found = words_of("".join(PARTS[unit](text)[place_of(match["place"])]))
        return word in (found[place_of(match["inner"])] if match["inner"] else found) or "it is not there"

    return TextRule("phrases", f'"{word}" in the {match["place"]} {unit}', check, Binds.WORK)


@_reads(
    rf"\bthe (?P<place>{ORDINAL}) word (?:(?:in|of) your {ANSWER} )?(?:and the (?P<other>{ORDINAL}) word )?"
    rf"(?:in|of) your {ANSWER} (?:should|must) be the {_KEYWORD}"
)
def _word_at(match: re.Match[str], clause: Directive) -> TextRule:
    word, places = match["word"], list(filter(None, match.group("place", "other")))

    def check(text: str) -> Outcome:
        return all(words_of(text)[place_of(place)] == [word] for place in places) or "it is not there"

    return TextRule("phrases", f'"{word}" as the {" and the ".join(places)} word', check, Binds.WORK)


@_reads(rf"\b(?:not|never|n't) (?:repeat|use) any word more than {AMOUNT} times")
def _repeats(match: re.Match[str], clause: Directive) -> TextRule | None:
    bound = bound_of(clause, match)
    if bound is None:
        return None
    return TextRule(
        "counts",
        f"any word {bound} times",
        lambda text: bound.check(max(Counter(words_of(text)).values(), default=0)),
    )


@_reads(rf"\b(?:nest (?P<brackets>parenthes|bracket)|quotes within quotes).{{0,60}}?{AMOUNT} levels")
def _nesting(match: re.Match[str], clause: Directive) -> TextRule | None:
    bound, what = bound_of(clause, match), "brackets" if match["brackets"] else "quotes"
    if bound is None:
        return None
    opening, closing = (
        (r"[(\[{]", r"[)\]}]")
        if match["brackets"]
        else (r"""[“‘]|(?<![\w.,!?…])["']+(?=[\w.…])""", r"""["'”’](?!\w)""")
    )

    def check(text: str) -> Outcome:
        depth = deepest = 0
        for mark in re.finditer(f"({opening})|{closing}", text):
            depth = depth + len(mark[0]) if mark[1] else max(depth - 1, 0)
            deepest = max(deepest, depth)
        return Bound(bound.low, float("inf")).check(deepest)

    return TextRule("format", f"{what} nested {bound.low:g} deep", check, Binds.WORK, holds_for_a_part=True)


@_reads(
    r"(?P<statements>\d):(?P<questions>\d) ratio of (?:declarative|statements) to (?:interrogative|questions)"
)
def _ratio(match: re.Match[str], clause: Directive) -> TextRule:
    def check(text: str) -> Outcome:
        ends = Counter(each.rstrip("\"'”’)*_")[-1:] for each in sentences_of(text))
        holds = ends["."] * int(match["questions"]) == ends["?"] * int(match["statements"])
        return holds or f"it has {ends['.']} to {ends['?']}"

    return TextRule(
        "counts", f"{match['statements']} statements to {match['questions']} questions", check, Binds.WORK
    )


@_reads(rf"\b(?:entire|whole) {ANSWER} in title case")
def _title_case(match: re.Match[str], clause: Directive) -> TextRule:
    # Styles differ on short words and long prepositions, so one word in ten may be in lower case.
    def check(text: str) -> Outcome:
        initials = [word[0].islower() for word in re.findall(r"[^\W\d_][\w'’-]{4,}", text)]
        return sum(initials) <= len(initials) / 10 or "it is not"

    return TextRule("format", "in title case", check)
