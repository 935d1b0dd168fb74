"""Finding the names in a claim."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.lexicon import CATEGORY_WORDS, OPENING_VERBS, STOP_WORDS, is_generic
from spanscore.scorers.groundedness.vocabulary import commonness, is_proper_noun, word_class
from spanscore.scorers.text import Token, fold, tokens, wordset

_CONNECTORS = wordset("of de del della di da du la le van von al el y")
_JOINING_GAP = re.compile(r"[ \u00a0]|[-'’]| & ")
_OPENING = re.compile(r"(?:^|[:|(\[\]\"“—–]|\s-)[^\w\0]*$")
_LABEL_END = re.compile(r"[*_ ]{0,3}(?:\([^)]{0,40}\))?[*_]{0,3}[:：]")
_SUBJECT_OF = re.compile(r"\**,? (?:is|has|serves|offers|opens|costs|ist|hat|bietet|liegt) ")
_AFTER_AND = re.compile(r"\b(?:and|or) $")
_MENU_PATH = re.compile(r"\W{0,3} ?(?:>|→|->)")
_GERMAN_CUE = re.compile(r"(?:\b(?:im|ins|beim?|namens|heißt|das)\s|[„\"»*])$", re.I)
_GERMAN_NAME_CUE = re.compile(r"(?:\b(?:in|bei|nach|aus|von|herrn?|frau|dr\.|namens|heißt)\s|[„\"»])$", re.I)
_BRACKETED = re.compile(r"[「『《]([^「」『』《》\n]{2,40})[」』》]")
_QUOTED = re.compile(r"[“\"«'‘]([^“”\"«»'‘’\n]{2,40})[”\"»'’]")
_UNQUOTED = re.compile("[\u3400-\u9fff]{2}(?=餐厅|餐廳|酒店|饭店|飯店|食堂|公司|医院|大学)")


class Name(NamedTuple):
    """`sure` is false for what may be an ordinary word. `opens` is true where a capital proves nothing."""

    words: list[str]
    start: int
    end: int
    sure: bool = True
    opens: bool = False


def find_names(claim: Claim, text: str, *, nouns_are_capitalised: bool) -> Iterator[Name]:
    """`text` is the claim's text with its other values overwritten."""
    if not text.isascii():
        yield from _caseless_names(text, claim.start)
    is_heading = text.lstrip().startswith("#")
    is_shouted = text.isupper() and len(text) > 24
    for run in () if is_shouted else _capitalised_runs(text):
        before, after = text[max(run[0].start - 12, 0) : run[0].start], text[run[-1].end : run[-1].end + 50]
        opens = is_first = _OPENING.search(before) is not None
        if before.endswith("\0"):
            run = run[1:]
        at = 0
        while at < len(run) and (run[at].word in STOP_WORDS or (opens and _is_opener(run[at].word))):
            at, opens, before = at + 1, False, f"{run[at].word} "
        run = run[at:]
        if nouns_are_capitalised and opens and len(run) > 1 and run[1].word == "sie":
            continue  # An order: "Öffnen Sie".
        if (
            opens
            and len(run) > 1
            and word_class(run[0].word)
            and _is_acronym(text[run[1].start : run[1].end])
        ):
            run, opens = run[1:], False  # "Violates FDA rules"
        found = [token.word for token in run]
        if (
            all(map(is_generic, found))
            or (len(run) == 1 and _is_ordinary(text[run[0].start : run[0].end], opens=opens or is_heading))
            or (is_heading and len(run) == 1 and _AFTER_AND.search(before) and not is_proper_noun(found[0]))
            or _MENU_PATH.match(after)
            or before.rstrip("*\"' ").endswith((">", "→"))
        ):
            continue
        if len(run) == 1 and _is_an_aside(text[run[0].start : run[0].end], before, after, opens=opens):
            continue
        emphasised = before.endswith(("**", '"', "“", "„"))
        if nouns_are_capitalised:
            if len(found) == 1 and not _GERMAN_NAME_CUE.search(before):
                continue
            named = found[0] in CATEGORY_WORDS or _GERMAN_CUE.search(before) or _SUBJECT_OF.match(after)
            sure = len(found) > 1 and bool(named)
        elif is_first and (is_heading or _LABEL_END.match(after)):
            sure = sum(not is_generic(word) for word in found) > 1 and not is_generic(found[-1])
        elif len(found) == 1:
            written = text[run[0].start : run[0].end]
            sure = not written.isupper() and (not opens or (emphasised and bool(_SUBJECT_OF.match(after))))
        else:
            sure = True
        yield Name(found, claim.start + run[0].start, claim.start + run[-1].end, sure, opens)


def _is_ordinary(word: str, *, opens: bool) -> bool:
    """The plural of an acronym, or a common word that has a capital only because of its place."""
    if word.endswith("s") and word[:-1].isupper():
        return True
    return opens and _is_common(fold(word))


def _is_an_aside(word: str, before: str, after: str, *, opens: bool) -> bool:
    """A unit after its number, as "MWh" is, or a short word such as "Oui," in any language."""
    is_a_unit = before.rstrip().endswith("\0") and not (word.istitle() or word.isupper())
    return len(word) <= 3 and (is_a_unit or (opens and after.startswith(",") and word.istitle()))


def _is_common(word: str) -> bool:
    return (commonness(word) > 0 or word_class(word) is not None) and not is_proper_noun(word)


def _is_acronym(word: str) -> bool:
    return len(word) > 1 and word.removesuffix("s").isupper()


def _is_opener(word: str) -> bool:
    return (word.endswith(("ly", "ing", "ed")) and _is_common(word)) or word in OPENING_VERBS


def _capitalised_runs(text: str) -> Iterator[list[Token]]:
    run: list[Token] = []
    for token in tokens(text):
        gap = text[run[-1].end : token.start] if run else ""
        if run and not _JOINING_GAP.fullmatch(gap):
            yield from _trimmed(run, text)
            run = []
        if (text[token.start].isupper() and (token.word != "i" or gap == "-")) or (
            run and (token.word in _CONNECTORS or (token.word == "s" and gap != " "))
        ):
            run.append(token)
        elif run:
            yield from _trimmed(run, text)
            run = []
    yield from _trimmed(run, text)


def _trimmed(run: list[Token], text: str) -> Iterator[list[Token]]:
    while run and not text[run[-1].start].isupper():
        run.pop()
    if run:
        yield run


def _caseless_names(text: str, offset: int) -> Iterator[Name]:
    """Without capitals, only quotation marks make a name certain."""
    marked = [match.span(1) for match in _BRACKETED.finditer(text)]
    marked += [match.span(1) for match in _QUOTED.finditer(text) if _is_caseless(match[1])]
    for start, end in marked:
        if found := [token.word for token in tokens(text[start:end])]:
            yield Name(found, offset + start, offset + end)
    for match in _UNQUOTED.finditer(text):
        if not any(start <= match.start() < end for start, end in marked):
            yield Name(list(match[0]), offset + match.start(), offset + match.end(), sure=False)


def _is_caseless(text: str) -> bool:
    return len(text.split()) <= 4 and text.lower() == text.upper() and any(map(str.isalpha, text))
