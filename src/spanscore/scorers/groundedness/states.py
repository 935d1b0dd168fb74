"""Claims on the state of things: of a field, of all rows or none, and of what a list holds."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from spanscore.score import Finding
from spanscore.scorers.evidence.records import Record
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.contradictions import CLAUSE_BREAK, are_other_statuses, asserted
from spanscore.scorers.groundedness.counts import FILLER, nouns_for
from spanscore.scorers.groundedness.findings import CONTRADICTED, by_rule
from spanscore.scorers.groundedness.negation import NEGATIONS, is_implicitly_negative
from spanscore.scorers.groundedness.rows import Rows, title_of
from spanscore.scorers.groundedness.situation import Situation, content_stems
from spanscore.scorers.text import key_words, spaced, stems, words, wordset

_PREDICATE = re.compile(
    r"\b(?P<copula>is|are|was|were|ha(?:s|ve) been)"
    r"(?: (?:all|both|now|still|\w+ly))* \**(?P<state>[^\W\d]{2,})\b",
    re.I,
)
_SUBJECT_START = re.compile(r"[:—–]|, (?:so|and)\b|\bthat\b")
_AFTER_THE_HEAD = re.compile(r"\b(?:for|on|in|at|to|with|from|by)\b.*", re.I)
_PAST = ("was", "were")
_EVERY = wordset("all every everything everyone both each")
_NONE = wordset("nothing none no nobody")
_A_PART = wordset("else other others remaining except apart rest nearly almost besides")
_LACKS = re.compile(
    r"\b(?:(?:contains?|ha(?:s|ve)|includes?|offers?) no"
    r"|do(?:es)?(?: not|n['’]t) (?:contain|have|include|offer|support|cover|accept|serve)(?: any| an?)?)"
    r" (?P<what>[^.,;:]{2,40})",
    re.I,
)
_MAX_FIELDS = 100


def wrong_states(
    claims: Sequence[Claim], text: str, source: Source, situation: Situation
) -> Iterator[Finding]:
    """`source` is this turn's one result."""
    rows = Rows(source.tables[0]) if len(source.tables) == 1 else None
    is_one = isinstance(source.value, dict) or (rows and len(rows.table.rows) == 1)
    only = source.first_record() if is_one else []
    for claim in map(asserted, claims):
        predicates, lack = list(_predicates(claim.text)), _LACKS.search(claim.text)
        # Working out the names of all rows is costly, and most claims speak of no field.
        records = chain(only, rows.table.rows if rows else ())
        is_of_a_field = lack or (predicates and _may_name_a_field([each for each, _ in predicates], records))
        named = rows.named_in(claim.text) if rows and is_of_a_field else []
        is_a_record = len(named) == 1 and len(named[0].fields) > 1
        record = named[0] if is_a_record else next(iter(only), None)
        for subject, match in predicates:
            instead = record and _of_a_field(subject, match, claim, record)
            if (
                not instead
                and rows
                and match["copula"] not in _PAST
                and _A_PART.isdisjoint(words(claim.text))
            ):
                instead = _of_all_rows(subject, match["state"].lower(), text, rows, source, situation)
            if instead:
                yield by_rule(
                    "status", match["state"], claim.start + match.start("state"), CONTRADICTED, instead
                )
        if lack and record and (instead := _listed(lack["what"], record)):
            yield by_rule("claim", lack[0], claim.start + lack.start(), "reverses its source", instead)


def _may_name_a_field(subjects: list[list[str]], records: Iterable[Record]) -> bool:
    keys = {key for record in records for key, _ in record.own_fields}
    return ["everything"] in subjects or any(_names(subject, key) for subject in subjects for key in keys)


def _names(subject: list[str], key: str) -> bool:
    topic = set(stems(key_words(key))) - set(stems(["status", "state"]))
    return bool(topic) and topic <= set(stems(words(_AFTER_THE_HEAD.sub("", " ".join(subject)))))


def _predicates(text: str) -> Iterator[tuple[list[str], re.Match[str]]]:
    """Each "X is Y", with the words of X."""
    start = 0
    for match in _PREDICATE.finditer(text):
        subject = _SUBJECT_START.split(CLAUSE_BREAK.split(text[start : match.start()])[-1])[-1]
        is_a_list = match["copula"].lower() in ("are", "have been") and " and " in subject and not start
        yield words(subject if is_a_list else subject.rpartition(",")[2]), match
        start = match.end()


def _of_a_field(subject: list[str], match: re.Match[str], claim: Claim, record: Record) -> str | None:
    """The field that the subject names, if it holds another state."""
    states = {
        key: " ".join(key_words(value))
        for key, value in record.own_fields[:_MAX_FIELDS]
        if isinstance(value, str) and len(value) < 24 and not re.search(r"\d", value)
    }
    state = match["state"].lower()
    for key, held in states.items() if NEGATIONS.isdisjoint(subject) else ():
        is_named = _names(subject, key) or subject == ["everything"]
        is_other = are_other_statuses(held, state) or (
            state in states.values() and (subject != ["everything"] or _are_opposites(held, state))
        )
        is_said = held == state or spaced(held) in spaced(claim.text)
        # It may have had another state before, but "not detected" never was "detected".
        is_wrong = (
            held == f"not {state}" if match["copula"] in _PAST else is_other or _are_opposites(held, state)
        )
        if is_named and not is_said and is_wrong:
            return f"{key}: {held}"
    return None


def _are_opposites(one: str, other: str) -> bool:
    """By their prefixes: "locked" and "unlocked", "online" and "offline"."""
    pairs = (("", "un"), ("", "in"), ("", "dis"), ("", "not "), ("on", "off"), ("en", "dis"))
    return any(
        plain.startswith(bare) and negated == prefix + plain.removeprefix(bare)
        for plain, negated in ((one, other), (other, one))
        for bare, prefix in pairs
    )


def _of_all_rows(
    subject: list[str], state: str, text: str, rows: Rows, source: Source, situation: Situation
) -> str | None:
    """A row that refutes "all are X" or "none is X", and that the text does not name as an exception."""
    quantifier = "".join(subject[:1])
    if quantifier not in _EVERY | _NONE or (quantifier == "both" and len(rows.table.rows) != 2):
        return None
    counts = {word for word in subject if word.isdigit()} - {str(len(rows.table.rows))}
    narrowing = set(content_stems(" ".join(subject[1:]))) - nouns_for(rows, source) - FILLER
    if counts or any(situation.in_results(each) and not situation.in_calls(each) for each in narrowing):
        return None
    held = {row: _is_in_state(row, state) for row in rows.table.rows}
    if quantifier in _EVERY and True in held.values():
        key = next(key for row in held for key, value in row.own_fields if _says(key, value, state))
        if key_words(key)[-1:] in (("status",), ("state",)):
            held = {row: bool(found) for row, found in held.items()}
    named = rows.named_in(text[:20_000])
    refuting = next((row for row, found in held.items() if found == (quantifier in _NONE)), None)
    if refuting is None or refuting in named:
        return None
    return f"{title_of(refuting)} is {'' if quantifier in _NONE else 'not '}{state}"


def _says(key: str, value: object, state: str) -> bool:
    """Whether a field is a flag for the state, or has it as its value."""
    text = key if isinstance(value, bool) else value if isinstance(value, str) else ""
    return [word for word in key_words(text[:40]) if word != "is"] == [state]


def _is_in_state(row: Record, state: str) -> bool | None:
    return next((bool(value) for key, value in row.own_fields if _says(key, value, state)), None)


def _listed(denied: str, record: Record) -> str | None:
    """The one list that has what is denied, unless it lists what is missing."""
    wanted = content_stems(re.sub(r" (?:either|at all)$", "", denied))
    holders = [
        (key, item)
        for key, items in list(record.fields.items())[:_MAX_FIELDS]
        for item in (items[:_MAX_FIELDS] if isinstance(items, list) else ())
        if isinstance(item, str) and wanted and stems(key_words(item[:60])) == wanted
    ]
    is_of_absence = (
        word in NEGATIONS or word in ("free", "missing", "removed") or is_implicitly_negative(word)
        for key, _ in holders
        for word in key_words(key)
    )
    return ": ".join(holders[0]) if holders and not any(is_of_absence) else None
