"""A text that says that nothing was found, when something was."""

from __future__ import annotations

import re
from collections.abc import Iterator

from spanscore.jsonlike import leaves
from spanscore.score import Finding
from spanscore.scorers.evidence.numbers import NUMBER_WORDS
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.groundedness.claims import spoken
from spanscore.scorers.groundedness.counts import FILLER, nouns_for
from spanscore.scorers.groundedness.findings import by_rule
from spanscore.scorers.groundedness.negation import NEGATIONS
from spanscore.scorers.groundedness.rows import Rows
from spanscore.scorers.groundedness.situation import Situation, content_stems
from spanscore.scorers.text import key_words, sentences, stems, words

_NOTHING = re.compile(
    r"\b(?:(?:could|did|do|does|can|was|were)(?: ?not|n['’]t)(?: able to)?"
    r" (?:find|see|locate|show|return|have(?= any))"
    r"|(?:there (?:are|were|is)|found|ha(?:ve|s)|returned|shows?|turned up)(?: currently)? no(?:thing)?"
    r"|unable to find|came (?:back|up) empty|(?:are|were)n['’]t any)\b"
    r"|^(?:\w+, )?(?:none of|nothing|no(?= [\w -]*\b(?:were|was|are|is|found|match\w*|came)\b))",
    re.I,
)
_SOME_FOUND = re.compile(r"(?:Found )?[1-9]\d* (?:match|result|record|row|hit)")
_LIMIT = re.compile(r"\b(?:under|over|below|above|than|before|after|within) \W?(\d+)")
_WHERE_IT_LOOKED = re.compile(r" (?:in|on) (?:our|your|my) [a-z]+\W*$")
_ASIDE = re.compile(r"[;:,]| but | so ")


def false_nothing(text: str, source: Source, situation: Situation) -> Iterator[Finding]:
    """`source` is this turn's one result."""
    said = spoken(text)[:2000]
    for start, end in sentences(said):
        match = _NOTHING.search(said[start:end])
        if match is None or not all(
            map(situation.in_calls, _LIMIT.findall(f"{match.string} {situation.request}"))
        ):
            continue
        denied = _ASIDE.split(match.string[match.end() :])[0]
        is_of_one_row = any(Rows(each).named_in(match.string[: match.start()]) for each in source.tables[:1])
        if is_of_one_row or denied.startswith((" else", " other")):
            continue
        rest = words(_WHERE_IT_LOOKED.sub("", denied))
        spelled = " ".join(each for each in rest if not situation.in_calls(str(NUMBER_WORDS.get(each, "-"))))
        asked = [each for each in content_stems(spelled) if each not in FILLER]
        if found := _find_in_rows(
            asked, said[:start] + said[start + match.end() + len(denied) :], source, situation
        ) or _find_in_prose(asked, source, situation):
            yield by_rule("count", match[0], start + match.start(), "denies what a tool found", found)
            return


def _find_in_rows(asked: list[str], said: str, source: Source, situation: Situation) -> str | None:
    """A row that meets every condition of the sentence, and that the text does not go on to name."""
    for table in source.tables if len(source.tables) == 1 else ():
        rows = Rows(table)
        named, nouns = rows.named_in(said), nouns_for(rows, source)
        nouns |= {stem for key in list(table.rows[0].fields)[:1] for stem in stems(key_words(key))}
        nouns |= set(stems(key_words(source.entry.tool or "")))
        nouns |= situation.key_stems - {
            stem for row in table.rows for key in row.fields for stem in stems(key_words(key))
        }
        conditions = {each for each in asked if each not in nouns and not situation.in_calls(each)}
        unmet = {each for each in conditions if not situation.in_results(each)}
        # One word that the result lacks may be the text's own for its rows, if it picks none out.
        is_the_search = len(asked) > 1 and all(map(situation.in_calls, asked[1:]))
        if unmet == set(asked[:1]) and asked and (is_the_search or not situation.in_request(asked[0])):
            conditions -= unmet
        for row in table.rows if conditions or not named else ():
            values = list(leaves(row.fields))[:100]
            held = (" ".join(key_words(str(path[-1]))) if value is True else value for path, value in values)
            is_ruled_out = not conditions and any(value is False or value == 0 for _, value in values)
            if (
                row not in named
                and not is_ruled_out
                and conditions <= set(content_stems(" ".join(each for each in held if isinstance(each, str))))
            ):
                return f"{table.name or 'rows'}: {len(table.rows)}"
    return None


def _find_in_prose(asked: list[str], source: Source, situation: Situation) -> str | None:
    """A line of a plain result that has what is asked for, and denies nothing."""
    if (
        source.is_data
        or source.tables
        or not NEGATIONS.isdisjoint(words(source.excerpt))
        or source.has_word("0", "zero")
    ):
        return None
    if _SOME_FOUND.match(source.excerpt) and all(map(situation.in_calls, asked)):
        return source.excerpt.partition("\n")[0]
    wanted = {each for each in asked if not situation.in_calls(each)} or set(asked)
    lines = (line for line in source.excerpt.split("\n") if wanted and wanted <= set(content_stems(line)))
    return next(lines, None)
