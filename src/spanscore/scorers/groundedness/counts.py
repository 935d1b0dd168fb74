"""Claims of how many rows a table has."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from spanscore.score import Finding
from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.numbers import NUMBER_WORDS, UNITS
from spanscore.scorers.evidence.records import Record
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.values import Value, find_values
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.findings import CONTRADICTED, by_rule
from spanscore.scorers.groundedness.lexicon import STOP_WORDS
from spanscore.scorers.groundedness.rows import Rows
from spanscore.scorers.groundedness.situation import Situation, content_stems
from spanscore.scorers.text import key_words, stems, words

_SPELLED = "|".join(list(NUMBER_WORDS)[2:21])  # From two to twenty.
_COUNT = re.compile(
    rf"(?<![\w$€£#:./,-])(\d{{1,3}}|{_SPELLED})\**((?: of (?:the |your )?\w+)?(?: [^\W\d]+\**){{1,3}})",
    re.I,
)
_OF_ALL = re.compile(rf" of (?:the |your )?(?:\d+|{_SPELLED})?")
_STATES_ALL = re.compile(
    r"\b(?:there (?:are|were)|found|ha(?:ve|s)(?: got)?|all|total of|shows?|lists?)[ *]+$", re.I
)
_A_PART = re.compile(
    r"\b(?:top|first|last|next|other|least|most|than|over|under|about|of|these|those|to)[ *]+$", re.I
)
ANY_ROWS = frozenset(stems(["results", "matches", "records", "entries", "items", "options"]))
FILLER = ANY_ROWS | frozenset(
    content_stems(
        "found search currently available right moment time today tonight week past "
        "system file scheduled came show query"
    )
)


def nouns_for(rows: Rows, source: Source) -> set[str]:
    keys = [
        key_words(key)[0] for key in rows.table.rows[0].fields if key_words(key)[1:] in (("id",), ("name",))
    ]
    keys += [word for key in list(rows.table.rows[0].fields)[:1] if key.isalpha() for word in key_words(key)]
    own = key_words(rows.table.name)[-1:]
    is_vague = not own or stems(own)[0] in ANY_ROWS | {"row", "data"}
    return set(stems([*own, *keys[:1], *(key_words(source.entry.tool or "")[-1:] if is_vague else ())]))


def _with_word(rows: list[Record], stem: str) -> list[Record] | None:
    """The rows that a word picks out by a value or a true flag, or None if the table does not use it."""

    def has(key: str, value: object) -> bool:
        text = key if isinstance(value, bool) else value if isinstance(value, str) and len(value) < 30 else ""
        return [each for each in stems(key_words(text)) if each not in ("is", "in", "on")] == [stem]

    fields = [[value for key, value in row.own_fields if has(key, value)] for row in rows]
    return [row for row, found in zip(rows, fields, strict=True) if any(found)] if any(fields) else None


def wrong_counts(
    claims: Sequence[Claim], text: str, rows: Rows, source: Source, situation: Situation
) -> Iterator[Finding]:
    every = rows.table.rows
    for claim in claims:
        for match in _COUNT.finditer(claim.text):
            count = NUMBER_WORDS.get(match[1].lower()) or int(match[1])
            nouns = _counted(match, rows, source, is_only_table=len(source.tables) == 1)
            if not nouns or _is_stated(count, source, rows):
                continue
            rest = re.split(r"[:;,.(]| and | but ", claim.text[match.end(1) :])[0]
            qualifiers = [each for each in content_stems(_OF_ALL.sub("", rest)) if each not in nouns | FILLER]
            # A cell's word picks rows even as the noun or a small word: "two cats", "are done".
            qualifiers += [
                each
                for each in stems(words(rest))
                if each not in qualifiers and len(each) > 2 and _with_word(every, each)
            ]
            picked = {each: _with_word(every, each) for each in qualifiers}
            groups = [found for found in picked.values() if found is not None]
            actual = sum(all(row in each for each in groups) for row in every)
            limits = (each for each in words(_OF_ALL.sub("", rest)) if not situation.in_calls(each))
            is_open = re.search(r"\d|\b(?:no[tn]|t)\b", " ".join(limits)) or any(
                found is None and not (situation.in_calls(each) or (each in situation.key_stems and groups))
                for each, found in picked.items()
            )
            is_exact = not is_open and (groups or _STATES_ALL.search(claim.text[: match.start()]))
            is_filtered = not groups and (count in _group_sizes(every) or count == len(rows.named_in(text)))
            is_filtered |= count == len(_listed_after(claim.text[match.end(1) :]))
            if count > len(every) or (is_exact and count != actual and not is_filtered):
                instead = f"{rows.table.name or 'rows'}: {actual}"
                yield by_rule("count", match[1], claim.start + match.start(), CONTRADICTED, instead)


def _listed_after(text: str) -> list[Value]:
    """The days or times that follow a count, as in "two openings, 2 pm and 4 pm"."""
    return [each for each in find_values(text) if each.kind in ("date", "time")]


def _counted(match: re.Match[str], rows: Rows, source: Source, *, is_only_table: bool) -> set[str]:
    """The stems by which a number counts this table's rows. Empty if it counts something else."""
    before, following = match.string[: match.start()], words(_OF_ALL.sub("", match[2]))
    is_date = any(
        each.kind != "number" and each.start <= match.start() < each.end for each in find_values(match.string)
    )
    if is_date or not following or following[0] in UNITS or _A_PART.search(before) or rows.named_in(before):
        return set()
    of_all = re.match(r" of (?:the |your )?(\d+)", match[2])
    if (of_all and int(of_all[1]) != len(rows.table.rows)) or re.search(r"\w [A-Z]\S* $", before):
        return set()  # A part of something else, or of a name.
    phrase = stems(takewhile(lambda word: word not in STOP_WORDS, following))
    amounts = [key for key in rows.table.columns if not isinstance(rows.table.rows[0].fields.get(key), str)]
    if any(each in stems(key_words(key)) for key in amounts for each in phrase):
        return set()
    nouns = nouns_for(rows, source)
    if not nouns.isdisjoint(phrase) or (_OF_ALL.match(match[2]) and is_only_table):
        return nouns | set(phrase[:1])
    if (
        is_only_table
        and len(phrase) > 1
        and _with_word(rows.table.rows, phrase[0])
        and not source.has_word(match[1])
    ):
        return set(phrase[1:])  # "Three vegan plates" counts the vegan rows.
    is_plural = phrase and following[len(phrase) - 1].endswith("s") and not source.has_word(match[1])
    return {phrase[-1]} if is_only_table and is_plural and _STATES_ALL.search(before) else set()


def _is_stated(count: int, source: Source, rows: Rows) -> bool:
    """Whether the result gives this count itself, beside its rows or as the sum of a column."""
    outer = source.data if isinstance(source.data, dict) else {}
    beside = Source.of(
        "tool",
        [each for each in outer.values() if not isinstance(each, list)][:20]
        if len(source.tables) == 1 and rows.table.name in outer
        else outer,
    )
    nouns = nouns_for(rows, source)
    columns = [
        column
        for key, column in rows.table.columns.items()
        if nouns & set(stems(key_words(key)))
        or re.search("count|qty|quantity|stock|available", key)
        or len(column) == 1
    ]
    is_in_a_column = any(count in (*column, sum(column)) for column in columns)
    return is_in_a_column or beside.holds(queries.number(count, 0.01))


def _group_sizes(rows: list[Record]) -> set[int]:
    """The sizes of the groups that a request may have meant: by a flag or a status."""
    groups = Counter(
        pair for row in rows for pair in row.own_fields if isinstance(pair[1], bool) or "status" in pair[0]
    )
    return set(groups.values())
