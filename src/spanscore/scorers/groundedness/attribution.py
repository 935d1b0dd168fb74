"""A real number given to the wrong record, or to the wrong field of the right one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from spanscore.jsonlike import leaves
from spanscore.score import Finding
from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.numbers import Number, find_numbers
from spanscore.scorers.evidence.records import Record
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.values import Value, looks_like_id
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.arithmetic import CALCULATION_CUE
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.confidence import Proposal
from spanscore.scorers.groundedness.contradictions import records_named
from spanscore.scorers.groundedness.findings import OF_ANOTHER_RECORD, by_rule
from spanscore.scorers.groundedness.lexicon import STOP_WORDS
from spanscore.scorers.groundedness.situation import Situation
from spanscore.scorers.text import key_words, spaced, words

CLAUSE_END = re.compile(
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


def misattributed(value: Value, claim: Claim, text: str, view: View) -> Proposal | None:
    """A proposal when the words around `value` describe another record than any that holds it."""
    number = value.readings[0]
    sources = _with_number(number, view)
    holding = [
        [each for each in _holders(number, source) if each[1] not in _SAYS_NOTHING] for source in sources
    ]
    holders = [each for found in holding for each in found]
    is_only_in_records = all(holding) and all(source.origin == "tool" for source in sources)
    if not holders or not is_only_in_records or len(holders) > 20 or "respectively" in claim.text:
        return None
    others = [source for source in view.latest(8, "tool") if source not in sources]
    for reach, scope in enumerate(map(spaced, _scopes(value, claim, text))):
        telling = {word for word in scope.split()[:60] if len(word) > 2} - STOP_WORDS
        named: list[Record] = []
        # Other results are opened only if those with the number do not settle it.
        for searched in (sources, others):
            named += [each for source in searched for each in source.records.with_rarest(telling)]
            verdicts = [
                _better_match(record, key, _with_amount(named, key), scope) for record, key in holders
            ]
            if any(verdict is True for verdict in verdicts):
                return None
        rival = max(
            (each for each in named[:_MAX_RIVALS] if each.amounts),
            key=lambda each: _fit(each, scope),
            default=None,
        )
        if rival is not None and (all(verdicts) or _fit(rival, scope)[0]):
            instead = verdicts[0] or "{} is {:g}".format(*rival.amounts[0])
            finding = Finding(
                "number", value.text, OF_ANOTHER_RECORD, value.start, value.end, None, str(instead)
            )
            features = {
                "reach": reach,
                "same_key": all(verdicts),
                **_features(value, claim, text, holders, rival, view),
            }
            return Proposal(finding, "attribution", features, is_plain=all(verdicts))
    return _of_a_stranger(value, claim, text, holders, view)


def _of_a_stranger(
    value: Value, claim: Claim, text: str, holders: list[tuple[Record, str]], view: View
) -> Proposal | None:
    """A proposal when only rows of a list hold the number, and nothing that was said names any of them."""
    if any(record.parent is None or not record.identities for record, _ in holders):
        return None
    features = _features(value, claim, text, holders, None, view)
    if features["holder_named_in_text"] or features["holder_named_before"]:
        return None
    finding = Finding("number", value.text, OF_ANOTHER_RECORD, value.start, value.end)
    return Proposal(finding, "attribution", features | {"no_rival": 1}, is_plain=False)


def _features(
    value: Value, claim: Claim, text: str, holders: list[tuple[Record, str]], rival: Record | None, view: View
) -> dict[str, float]:
    situation, near = Situation.of(view), spaced(text[max(value.start - 1500, 0) : value.end + 1500])
    query = queries.number(abs(value.readings[0].value), value.readings[0].precision / 2)
    written = view.latest(8, "model")
    talk = "".join(each.spaced[:4000] for each in (*written, *situation.asked))
    parents = {
        each for record, _ in holders for each in (record.parent, record.parent and record.parent.parent)
    }
    own = {amount for key, amount in (rival.amounts if rival else ()) if key in {held for _, held in holders}}
    said = {abs(readings[0].value) for _, _, readings in find_numbers(claim.text[:2000])}
    return {
        "holders": len(holders),
        "holder_named_in_text": max(_fit(record, near)[0] for record, _ in holders),
        "holder_described_in_text": max(_fit(record, near)[1] for record, _ in holders),
        "holder_named_before": any(_fit(record, talk)[0] for record, _ in holders),
        "holder_is_nameless": any(not record.identities for record, _ in holders),
        "rival_contains_holder": rival is not None and rival in parents,
        "rival_is_sibling": any(rival and record.parent is rival.parent for record, _ in holders),
        "rival_amount_said": not own.isdisjoint(said),
        "said_before": any(each.holds(query) for each in written),
        "holder_share_described": max(
            _fit(record, near)[1] / (len(record.traits) + 1) for record, _ in holders
        ),
        "is_extreme": re.search(r"est\b|\b(?:from|most|least|range\w*)\b", claim.text) is not None,
        "numbers_in_claim": min(len(said), 4),
        "calculates": CALCULATION_CUE.search(claim.text) is not None,
        "money": bool(value.readings[0].unit and value.readings[0].unit.dimension == "money"),
    }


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
    found = (
        (record, amount)
        for record in records
        if not record.is_part
        for own, amount in record.amounts
        if own == key
    )
    return list(islice(found, _MAX_RIVALS))


def amount_instead(number: Number, args: Mapping[str, Any], view: View) -> str | None:
    """What the evidence says, when a call names one record and gives it an amount that only its peer has."""
    sources = _with_number(number, view)
    ids = [value for value in args.values() if isinstance(value, str) and len(value) <= 60]
    named = {record for each in ids[:8] if looks_like_id(each) for record in records_named(each, view)}
    if not named and len(sources) == 1:  # An id under a key that does not say so, such as `account`.
        given = set(filter(looks_like_id, ids))
        rows = (
            sources[0].records.with_rarest([word for each in given for word in words(each)]) if given else []
        )
        named = {row for row in rows if any(cell in given for _, cell in row.own_fields)}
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


def under_another_key(value: Value, claim: Claim, subjects: list[Record]) -> Iterator[Finding]:
    """The subject has the number, but the claim names a field beside it: the business fare as "economy"."""
    number, said = value.readings[0], spaced(claim.text)
    amounts = [pair for record in subjects[:8] for pair in record.amounts]
    holding = {key for key, amount in amounts if abs(amount - abs(number.value)) <= number.precision / 2}
    if (
        not holding
        or len(_AMOUNT.findall(claim.text)) != 1
        or any(f" {word} " in said for key in holding for word in key_words(key)[:1])
    ):
        return
    for record in subjects[:8]:
        for group in (each for each in record.fields.values() if isinstance(each, dict)):
            named = [key for key in group if f" {' '.join(key_words(key))} " in said]
            if named and any(group.get(key) == abs(number.value) for key in holding):
                instead = f"{named[-1]} is {group[named[-1]]}"
                yield by_rule("number", value.text, value.start, "belongs to another field", instead)
                return


def _scopes(value: Value, claim: Claim, text: str) -> Iterator[str]:
    """The words that may say what a number is of, the nearest first: clause, sentence, then list item."""
    if len(_AMOUNT.findall(claim.text)) > 1:
        at = value.start - claim.start
        breaks = [match.span() for match in CLAUSE_END.finditer(claim.text)]
        start = max((end for _, end in breaks if end <= at), default=0)
        yield claim.text[start : min((begin for begin, _ in breaks if begin > at), default=len(claim.text))]
    yield claim.text
    above = text[max(claim.start - 2000, 0) : claim.start].split("\n")
    below = text[claim.start : claim.end + 2000].split("\n")
    line = above.pop() + below.pop(0)
    depth = _depth(line)
    if not depth:
        # The subject may be in the sentence before, or in the paragraph before.
        yield text[max(claim.start - 200, text.rfind("\n", 0, claim.start) + 1) : claim.end]
        yield text[max(claim.start - 400, 0) : claim.end]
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
