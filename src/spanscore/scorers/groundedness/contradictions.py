"""Claims that use real values wrongly: the opposite of a boolean or status field."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from spanscore.jsonlike import dumps
from spanscore.score import Finding
from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.records import Record
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.findings import CONTRADICTED, by_rule
from spanscore.scorers.groundedness.negation import NEGATIONS
from spanscore.scorers.text import key_words, spaced, stems, tokens, words, wordset

_FLAG_FILLER = wordset(
    "is has have can are allows allowed accepts offers enabled flag restaurants business for in"
)
_OPPOSITES = {
    "avail": "unavailable",
    "stock": "sold",
    "open": "closed",
    "activ": "inactive",
    "paid": "unpaid",
}
_CONSEQUENCE = re.compile(r", (?:so|and|which) (?!.*\b(?:if|once|when|unless)\b)|; ")
_HYPOTHETICAL = re.compile(
    r"\b(?:if|once|when|whether|unless|until|or you|will|would|can|could|may|might|should|must|only"
    r"|check\w*|want\w*"
    r"|before|after|other|alternatives?)\b|['’]ll\b",
    re.I,
)
CLAUSE_BREAK = re.compile(r"[;|]|\b(?:but|while|whereas|although|though|however)\b", re.I)
_NEW_SUBJECT = re.compile(r"(?:,|\band) (?=(?:the|its?|they|there|your?|I|we)\b)")
_ASSERTS = re.compile(
    r"(?:\b(?:is|are|was|were|has|have|offers?|provides?|includes?|accepts?|takes?|allows?|serves?"
    r"|features?|no|lacks?|ist|hat)"
    r"|['’](?:s|t))\b(?:(?!\b(?:the|regarding|about|under|for|your)\b)[^.:]){0,60}$",
    re.I,
)
_PREDICATE = re.compile(
    r"\w*(?:(?: \w+)? (?:is|are|was|were)\b|\W{0,2}:\W*)(?P<denial> ?(?:not|unavailable|no|none"
    r"|false)\b|n['’]t)?"
    r"(?(denial)| ?(?:also )?(?:available|offered|included|accepted|allowed|provided|yes|true)\b)",
    re.I,
)
_STATE = re.compile(r" (?:is|are) (?:\w+ly |still |now )?(on|off|enabled|disabled)\b(?! \w)", re.I)
_STATUS_GROUPS = (
    "pending processing waiting awaiting queued unpaid overdue review draft backordered running progress",
    "shipped dispatched transit",
    "delivered",
    "cancelled canceled voided",
    "confirmed approved accepted complete completed finished succeeded paid active booked",
    "rejected declined denied failed failure expired suspended inactive revoked frozen paused",
    "refunded returned",
    "delayed",
    "open",
    "closed resolved",
)
_STATUS_GROUP = {word: group for group, names in enumerate(_STATUS_GROUPS) for word in names.split()}
_STATUS_CLAIM = re.compile(
    rf"(?:\b(?:is|are|was|were|been|has)|status\W{{0,4}}) (?:now |already |currently |still "
    rf"|successfully )?\W{{0,2}}"
    rf"({'|'.join(_STATUS_GROUP)})\b"
    r"|\b(succeeded|completed(?= successfully)|failed(?=\W*$)"
    r"|(?:approved|rejected|declined|denied)(?= your\b))",
    re.I,
)


def records_named(mention: str, view: View) -> list[Record]:
    """The records that a name or id points at, from the newest results that have one."""
    phrase = spaced(mention)
    query = queries.phrase(phrase.split())
    holders = list(islice(view.mentions(query), 8)) or list(islice(view.find(query), 2))
    sources = [each for each in holders if each.is_data and each.origin not in ("schema", "model")]
    return [record for source in sources[:4] for record in source.records_named(phrase)]


def asserted(claim: Claim) -> Claim:
    """The claim without what is only supposed. "It is paid, so you can go" still says that it is paid."""
    text = _CONSEQUENCE.split(claim.text)[0] if _HYPOTHETICAL.search(claim.text) else claim.text
    return claim._replace(text="" if _HYPOTHETICAL.search(text) else text)


def contradictions(claim: Claim, subjects: list[Record]) -> Iterator[Finding]:
    """Where a claim denies a boolean or status field of the records that it is about."""
    if not subjects or not (claim := asserted(claim)).text:
        return
    fields: dict[str, list[object]] = {}
    for subject in subjects[:20]:
        for key, value in subject.own_fields:
            fields.setdefault(key, []).append(value)
    yield from _denied_flags(claim, fields)
    yield from _denied_statuses(claim, fields)


def _denied_flags(claim: Claim, fields: dict[str, list[object]]) -> Iterator[Finding]:
    flags = {key: {_as_flag(value) for value in values} for key, values in fields.items()}
    flags = {key: values for key, values in flags.items() if len(values) == 1 and None not in values}
    said = tokens(claim.text) if flags else []
    roots = stems(token.word for token in said)
    for key, (truth,) in flags.items():
        topic = stems(word for word in key_words(key) if word not in _FLAG_FILLER)
        if topic == ["stock"] and "stock" not in roots:
            topic = ["avail"]
        opposite = _OPPOSITES.get(topic[-1]) if topic else None
        at = next((at for at, token in enumerate(said) if token.word == opposite), None)
        affirms = at is None
        if at is None and topic and set(topic) <= set(roots):
            at = roots.index(topic[-1])
        if at is None:
            continue
        before = _NEW_SUBJECT.split(CLAUSE_BREAK.split(claim.text[: said[at].start])[-1])[-1]
        after = CLAUSE_BREAK.split(claim.text[said[at].end :])[0].split(",")[0]
        predicate = _PREDICATE.match(after)
        if not predicate and not _ASSERTS.search(before):
            continue
        if state := _STATE.match(after):
            affirms ^= state[1].lower() in ("off", "disabled")
        if (
            NEGATIONS.intersection(words(before))
            or (predicate and predicate["denial"])
            or before.endswith("out of ")
        ):
            affirms = not affirms
        if affirms != truth:
            written = claim.text[said[at].start : said[at].end]
            yield by_rule(
                "flag", written, claim.start + said[at].start, CONTRADICTED, f"{key}: {dumps(truth)}"
            )


def fields_at_odds(text: str, subjects: list[Record]) -> tuple[int, int]:
    """Weaker signs: how many null fields the text speaks of, and how many false ones with no denial."""
    clauses = [set(stems(words(clause))) for clause in re.split(r"[.;\n]|\bbut\b", text[:5000])]
    null = unopposed = 0
    for key, value in (pair for subject in subjects for pair in subject.own_fields[:200]):
        if value is None or _as_flag(value) is False:
            topic = stems(word for word in key_words(key) if word not in _FLAG_FILLER)
            about = [
                clause
                for clause in clauses
                if topic and (clause.issuperset(topic) or "".join(topic) in clause)
            ]
            null += value is None and bool(about)
            unopposed += value is not None and any(NEGATIONS.isdisjoint(clause) for clause in about)
    return null, unopposed


def _as_flag(value: object) -> bool | None:
    if isinstance(value, str):
        return {"true": True, "yes": True, "false": False, "no": False}.get(value.lower())
    return value if isinstance(value, bool) else None


def _denied_statuses(claim: Claim, fields: dict[str, list[object]]) -> Iterator[Finding]:
    statuses = [
        value
        for key, values in fields.items()
        for value in values
        if isinstance(value, str) and key_words(key)[-1:] in (("status",), ("state",))
    ]
    groups = [{_STATUS_GROUP[word] for word in words(status) if word in _STATUS_GROUP} for status in statuses]
    if not groups or not all(groups):
        return
    for match in _STATUS_CLAIM.finditer(claim.text):
        at = match.lastindex or 1
        group = _STATUS_GROUP[match[at].lower()]
        is_denied = NEGATIONS.intersection(words(claim.text[max(match.start() - 12, 0) : match.start()]))
        if not is_denied and not any(group in each or _implies(each, group) for each in groups):
            yield by_rule(
                "status", match[at], claim.start + match.start(at), CONTRADICTED, f"status: {statuses[0]}"
            )


def are_other_statuses(held: str, claimed: str) -> bool:
    """Whether both are known statuses, and the one that is held does not imply the other."""
    groups = {_STATUS_GROUP[word] for word in held.split() if word in _STATUS_GROUP}
    group = _STATUS_GROUP.get(claimed)
    return bool(groups) and group is not None and group not in groups and not _implies(groups, group)


def _implies(held: set[int], claimed: int) -> bool:
    """What was delivered was also shipped and confirmed, and what was cancelled may be refunded."""
    earlier = {
        "delivered": "shipped confirmed",
        "shipped": "confirmed",
        "cancelled": "refunded completed",
        "closed": "completed",
        "pending": "open",
        "delayed": "open",
    }
    return any(
        _STATUS_GROUP[status] in held and claimed in map(_STATUS_GROUP.get, implied.split())
        for status, implied in earlier.items()
    )
