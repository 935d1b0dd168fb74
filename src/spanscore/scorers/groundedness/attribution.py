"""A real number given to the wrong record, or to the wrong field of the right one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from spanscore.jsonlike import leaves
from spanscore.score import Finding
from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.numbers import Number
from spanscore.scorers.evidence.records import Record
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.values import Value, looks_like_id
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.contradictions import records_named
from spanscore.scorers.groundedness.lexicon import STOP_WORDS
from spanscore.scorers.text import key_words, spaced

OF_ANOTHER_RECORD = "belongs to another record"
_CLAUSE_BREAK = re.compile(
    r"[;|]|,? (?:and|while|whereas|but|or|vs\.?|versus|compared to|than|instead of) |(?<=[\d)]), "
)
_AMOUNT = re.compile(r"[$€£¥₹]\s?\d|\d[.,]\d|\d ?(?:[€%°]|eur|usd|dollar)", re.I)
_ITEM = re.compile(r"([ \t]*)([-*•] |\d{1,2}[.)] )?")
_SAYS_NOTHING = ("value", "text")  # Under these keys, two records need not hold the same kind of thing.
_MAX_RIVALS = 500
_MAX_LINES = 12


def _with_number(number: Number, view: View) -> list[Source]:
    """The recent sources that have the number, or else older ones."""
    query = queries.number(abs(number.value), number.precision / 2)
    return list(view.find(query, islice(view.mentions(query), 12))) or list(islice(view.find(query), 12))


def misattributed(value: Value, claim: Claim, text: str, view: View) -> Finding | None:
    """A finding when the words around `value` describe another record than any that holds it."""
    number = value.readings[0]
    sources = _with_number(number, view)
    holding = [_holders(number, source) for source in sources]
    holders = [each for found in holding for each in found if each[1] not in _SAYS_NOTHING]
    is_only_in_records = all(
        source.origin == "tool" and any(key not in _SAYS_NOTHING for _, key in found)
        for source, found in zip(sources, holding, strict=True)
    )
    if not holders or not is_only_in_records or len(holders) > 20 or "respectively" in claim.text:
        return None
    others = [source for source in view.latest(8, "tool") if source not in sources]
    for scope in map(spaced, _scopes(value, claim, text)):
        telling = {word for word in scope.split()[:60] if len(word) > 2} - STOP_WORDS
        named: list[Record] = []
        # Other results are opened only if those with the number do not settle it.
        for searched in (sources, others):
            named += [
                each
                for source in searched
                for each in source.records.with_rarest(telling)
                if not each.is_part
            ]
            verdicts = [
                _better_match(record, key, _with_amount(named, key), scope) for record, key in holders
            ]
            if any(verdict is True for verdict in verdicts):
                return None
        displaced = [verdict for verdict in verdicts if isinstance(verdict, str)]
        if len(displaced) == len(verdicts):
            return Finding(
                "number", value.text, OF_ANOTHER_RECORD, value.start, value.end, None, displaced[0]
            )
    return None


def _holders(number: Number, source: Source) -> list[tuple[Record, str]]:
    """The records that have the number, each with its key."""
    size, slack = abs(number.value), number.precision / 2
    return [
        (record, key)
        for record in source.records.with_digits(queries.number(size, slack).digits)
        for key, amount in (() if record.is_part else record.amounts)
        if abs(amount - size) <= slack
    ]


def _with_amount(records: list[Record], key: str) -> list[tuple[Record, float]]:
    found = ((record, amount) for record in records for own, amount in record.amounts if own == key)
    return list(islice(found, _MAX_RIVALS))


def amount_instead(number: Number, args: Mapping[str, Any], view: View) -> str | None:
    """What the evidence says, when a call names one record and gives it an amount that only its peer has."""
    sources = _with_number(number, view)
    ids = [value for value in args.values() if isinstance(value, str) and len(value) <= 60]
    named = {record for each in ids[:8] if looks_like_id(each) for record in records_named(each, view)}
    if len(named) != 1 or len(sources) != 1:
        return None
    (subject,), (source,) = named, sources
    if any(
        abs(value) == number.value for _, value in leaves(subject.fields) if isinstance(value, int | float)
    ):
        return None
    peers = _holders(number, source)
    for key, own in subject.amounts:
        if any(held == key and peer.parent is subject.parent for peer, held in peers):
            return f"{key} is {own:g}"
    return None


def _better_match(
    holder: Record, key: str, rivals: list[tuple[Record, float]], scope: str
) -> str | bool | None:
    """What the evidence says instead. True if the scope describes the holder, None if nothing."""
    amount = dict(holder.amounts)[key]
    best = max(rivals, key=lambda rival: _fit(rival[0], scope), default=None)
    own = _fit(holder, scope)
    if best is not None and best[1] != amount:
        names, traits = _fit(best[0], scope)
        unshared = sum(name in scope for name in best[0].identities - holder.identities)
        if (unshared and names > own[0]) or (
            traits >= 2
            and traits > own[1]
            and _fit_alone(holder, best[0], scope) < traits - 1
            and names >= own[0]
        ):
            title = min(
                best[0].identities & set(filter(scope.__contains__, best[0].identities))
                or best[0].identities
                or {""}
            ).strip()
            return f"{title}: {key} is {best[1]:g}".lstrip(": ")
    return True if own[0] or own[1] >= 2 else None


def _fit(record: Record, scope: str) -> tuple[int, int]:
    return sum(name in scope or name.replace(" ", "").join("  ") in scope for name in record.identities), sum(
        trait in scope for trait in record.traits
    )


def _fit_alone(record: Record, other: Record, scope: str) -> int:
    return sum(trait in scope for trait in record.traits - other.traits)


def under_another_key(value: Value, claim: Claim, subjects: list[Record]) -> Finding | None:
    """The subject has the number, but the claim names a field beside it: the business fare as "economy"."""
    number, said = value.readings[0], spaced(claim.text)
    amounts = [pair for record in subjects[:8] for pair in record.amounts]
    holding = {key for key, amount in amounts if abs(amount - abs(number.value)) <= number.precision / 2}
    if (
        not holding
        or len(_AMOUNT.findall(claim.text)) != 1
        or any(f" {word} " in said for key in holding for word in key_words(key)[:1])
    ):
        return None
    for record in subjects[:8]:
        for group in (each for each in record.fields.values() if isinstance(each, dict)):
            named = [key for key in group if f" {' '.join(key_words(key))} " in said]
            if named and any(group.get(key) == abs(number.value) for key in holding):
                return Finding(
                    "number",
                    value.text,
                    "belongs to another field",
                    value.start,
                    value.end,
                    None,
                    f"{named[-1]} is {group[named[-1]]}",
                )
    return None


def _scopes(value: Value, claim: Claim, text: str) -> Iterator[str]:
    """The words that may say what a number is of, the nearest first: clause, sentence, then list item."""
    if len(_AMOUNT.findall(claim.text)) > 1:
        at = value.start - claim.start
        breaks = [match.span() for match in _CLAUSE_BREAK.finditer(claim.text)]
        start = max((end for _, end in breaks if end <= at), default=0)
        yield claim.text[start : min((begin for begin, _ in breaks if begin > at), default=len(claim.text))]
    yield claim.text
    above = text[max(claim.start - 2000, 0) : claim.start].split("\n")
    below = text[claim.start : claim.end + 2000].split("\n")
    line = above.pop() + below.pop(0)
    depth = _depth(line)
    if not depth:
        if re.match(r"(?:It|Its|They|This|That|The (?:price|cost|rate|fare))\b", claim.text):
            yield text[max(claim.start - 200, text.rfind("\n", 0, claim.start) + 1) : claim.end]
        return
    block = [line]
    for other in reversed(above[-_MAX_LINES:]):
        block.append(other)
        if not other.strip() or _depth(other) < depth:
            break
    for other in below[:_MAX_LINES]:
        if _depth(other) < depth:
            break
        block.append(other)
    if not line.lstrip()[:1].isdigit():
        yield "\n".join(block)


def _depth(line: str) -> int:
    """How deep a list item is. Other lines have 0."""
    item = _ITEM.match(line)
    return 0 if not item or not item[2] else 2 * len(item[1]) + (1 if item[2][0].isdigit() else 2)
