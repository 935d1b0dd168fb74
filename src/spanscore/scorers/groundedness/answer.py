"""Groundedness of a text: from its traced values and its wording to one score."""

from __future__ import annotations

from dataclasses import replace

from spanscore.score import GROUNDEDNESS, PASS_MARK, Finding, Score, quote, unscored
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.arguments import PAST_THE_LIMIT
from spanscore.scorers.groundedness.tracing import Trace
from spanscore.scorers.groundedness.wording import Wording, compare_wording, likelihood
from spanscore.scorers.review import ClaimsReview

# Below this share of known words, a text with no traced value is not called grounded.
_ENOUGH_OVERLAP = 0.5
_UNLIKELY = 0.4
_CLEAR_PASS = 0.8
_REVIEWED_SOURCES = 50


def for_review(local: Score, trace: Trace, view: View, question: str) -> ClaimsReview:
    return ClaimsReview(
        local=local,
        is_doubtful=local.score is None or PASS_MARK <= local.score < _CLEAR_PASS,
        user_message=question,
        claims=trace.claims,
        evidence=view.latest(_REVIEWED_SOURCES, "tool", "user", "state", "instruction"),
        has_all_evidence=not view.is_incomplete,
    )


def score_trace(trace: Trace, view: View, *, by_wording: bool) -> Score:
    """`by_wording` lets unfamiliar wording fail a text. In a run, that would fail small talk."""
    if not trace.claims:
        return unscored(GROUNDEDNESS, "The text makes no claim.")
    return decide(
        trace,
        compare_wording(trace, view, by_wording=by_wording),
        view.is_incomplete,
        by_wording=by_wording,
    )


def decide(trace: Trace, wording: Wording, lacks_evidence: bool, *, by_wording: bool) -> Score:
    chance = likelihood(wording.features)
    findings = trace.findings
    if not findings and by_wording and _is_unfamiliar(trace, wording, chance):
        findings = _unfamiliar(wording)
    if findings:
        return unscored(GROUNDEDNESS, PAST_THE_LIMIT) if lacks_evidence else _failure(findings, chance)
    if not trace.is_whole:
        return unscored(GROUNDEDNESS, "The text has too many values to check them all.")
    familiar = wording.overlap >= _ENOUGH_OVERLAP
    if trace.undecided and not (trace.supported and wording.shows_names):
        return unscored(GROUNDEDNESS, "The text has values that can be neither traced nor ruled out.")
    if not familiar and not (trace.supported and wording.shows_names):
        return unscored(GROUNDEDNESS, "The text has nothing that can be traced to the evidence or ruled out.")
    counted = {0: "The wording follows", 1: "The 1 checkable value is in"}
    reason = counted.get(trace.supported, f"All {trace.supported} checkable values are in") + " the evidence."
    return Score(GROUNDEDNESS, round(PASS_MARK + chance / 2, 4), reason=reason)


def _is_unfamiliar(trace: Trace, wording: Wording, chance: float) -> bool:
    if wording.overlap >= _ENOUGH_OVERLAP or not wording.comparable or not wording.shows_names:
        return False
    return wording.size >= 2 if not trace.supported else wording.size >= 8 and chance < _UNLIKELY


def _unfamiliar(wording: Wording) -> list[Finding]:
    claim = wording.weakest
    return [
        Finding("claim", claim.text.strip(), "has little in common with the evidence", claim.start, claim.end)
    ]


def _failure(findings: list[Finding], chance: float) -> Score:
    first, others = findings[0], len(findings) - 1
    more = f" ({others} more {'finding' if others == 1 else 'findings'})" if others else ""
    what = {"outcome": "The text", "flag": "A claim", "status": "A claim", "id": "An id", "email": "An email"}
    cause = f"{what.get(first.kind, f'A {first.kind}')} {first.problem}"
    return Score(
        GROUNDEDNESS,
        round(0.499 * chance, 4),
        reason=f"{quote(first.value)} {first.problem}{more}.",
        safe_reason=f"{cause}{more}.",
        findings=[replace(first, cause=f"{cause}."), *findings[1:]],
    )
