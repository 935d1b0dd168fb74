"""Claims of success that the run's tool calls do not bear out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from spanscore.record.steps import ToolCall
from spanscore.score import Finding
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.contradictions import CLAUSE_BREAK
from spanscore.scorers.groundedness.negation import NEGATIONS
from spanscore.scorers.text import key_words, stems, words
from spanscore.scorers.tool_calls import CONTROL_TOOLS, has_failed, is_empty, is_write

_DONE = (
    "booked|reserved|confirmed|sent|cancell?ed|created|updated|deleted|removed|added|placed|processed|completed?"
    "|submitted|scheduled|saved|paid|refunded|changed|issued|transferred|modified|exchanged|made|done|successful"
    "|restarted|deployed|reset|scaled|applied|activated|posted|published|merged|uploaded|installed|renewed"
    "|assigned|filed|fixed|charged|ordered|purchased|rescheduled|moved|forwarded|granted|revoked|registered"
)
_SUCCESS = re.compile(
    r"(?:\b(?:been|is|are|was|were|i|we)|['’](?:ve|s|re))(?: (?:have|now|just|all|successfully))* "
    rf"(?P<verb>{_DONE})\b"
    rf"|^\W*(?:\w+ )?(?P<bare>{_DONE})\b(?=\s*[!.,:—–-]|$)|\bsuccessfully\b|\ball set\b|\bwent through\b"
    r"|\b(?:erfolgreich|gebucht|reserviert|bestätigt|réservée?|confirmée?|reservad[oa]|confirmad[oa])\b"
    r"|已(?:成功|为您|预订)|预订成功|予約(?:しました|が完了)",
    re.I,
)
_FOUND = re.compile(
    r"\b(?:i|we)(?:['’]ve| have)? (?:found|recommend)\b(?! (?:no|nothing|none|that|0|zero|\w+ing)\b)", re.I
)
_CONDITION = re.compile(r"\b(?:if|once|when|after|until|before|since|already|earlier|previously)\b", re.I)
_ANY_ACTION = frozenset(
    stems(["confirmed", "completed", "complete", "done", "successful", "processed", "made", "placed"])
)
_SAME_ACTION = {"book": "reserv", "reserv": "book", "sent": "send", "paid": "pay", "schedul": "creat"}


def false_outcomes(claim: Claim, calls: Sequence[ToolCall]) -> Iterator[Finding]:
    """`calls` are the tool calls of this run that the claim came after."""
    calls = [call for call in calls if call.name not in CONTROL_TOOLS]
    if not calls:
        return
    if (success := _SUCCESS.search(claim.text)) and _is_asserted(claim.text, success):
        if call := _unmended_failure(success["verb"] or success["bare"], claim.text, calls):
            yield _finding(claim, success, "claims success after the tool returned an error", call)
    elif (
        (found := _FOUND.search(claim.text))
        and all(has_failed(call) or is_empty(call.result.value) for call in calls)
        and re.search(r"[A-Z\d]", claim.text[found.end() :])
        and _is_asserted(claim.text, found)
    ):
        yield _finding(claim, found, "claims a find after the tool returned nothing", calls[-1])


def _is_asserted(text: str, match: re.Match[str]) -> bool:
    before = CLAUSE_BREAK.split(text[: match.start()])[-1]
    return not _CONDITION.search(before + match[0]) and NEGATIONS.isdisjoint(words(before))


def _unmended_failure(verb: str | None, text: str, calls: Sequence[ToolCall]) -> ToolCall | None:
    """The failed call that the claim is about, unless a call like it succeeded."""
    succeeded = [call for call in calls if not has_failed(call)]
    failed = [
        call for call in calls if has_failed(call) and all(call.name != other.name for other in succeeded)
    ]
    action = stems([verb.lower()])[0] if verb else None
    said = set(stems(words(text))) | {_SAME_ACTION.get(action or "")}
    for call in reversed(failed):
        if not any(is_write(other.name) for other in succeeded):
            if (
                is_write(call.name)
                or not succeeded
                or (call is calls[-1] and (action is None or action in _ANY_ACTION))
            ):
                return call
        elif is_write(call.name):
            others = {stem for other in succeeded for stem in stems(key_words(other.name))}
            if stems(key_words(call.name))[0] in said - others:
                return call
    return None


def _finding(claim: Claim, match: re.Match[str], problem: str, call: ToolCall) -> Finding:
    evidence = f"{call.name}: {call.error or call.result.text[:800].decode(errors='ignore')}"[:200]
    return Finding(
        "outcome",
        match[0].strip(),
        problem,
        claim.start + match.start(),
        claim.start + match.end(),
        None,
        evidence,
    )
