"""Groundedness of a text: from its findings and its wording to one score."""

from __future__ import annotations

from dataclasses import dataclass, replace

from spanscore.score import GROUNDEDNESS, PASS_MARK, Finding, Score, quote, unscored
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.actions import false_actions
from spanscore.scorers.groundedness.activity import Activity
from spanscore.scorers.groundedness.confidence import weigh
from spanscore.scorers.groundedness.findings import (
    NOT_IN_EVIDENCE,
    UNFAMILIAR,
    cause_of,
    evidence_for_a_model,
    explained,
    for_lack_of_evidence,
    worth_asking,
)
from spanscore.scorers.groundedness.meaning import contradicted
from spanscore.scorers.groundedness.stand_ins import gaps_in_a_report
from spanscore.scorers.groundedness.tool_reports import false_reports
from spanscore.scorers.groundedness.tracing import Trace, trace_text
from spanscore.scorers.groundedness.wording import Wording, compare_wording, likelihood
from spanscore.scorers.review import ClaimsReview

# Below this share of known words, a text with no traced value is not called grounded.
_ENOUGH_OVERLAP = 0.5
_UNLIKELY = 0.4
_CLEAR_PASS = 0.8


@dataclass(frozen=True)
class Checked:
    """A text after all checks. Only the `findings` fail it."""

    trace: Trace
    findings: list[Finding]
    doubtful: list[Finding]


def check_text(text: str, view: View, activity: Activity, agent: str | None = None) -> Checked:
    trace = trace_text(text, view)
    trace.proposals += false_actions(text, activity, view)
    weighed = weigh(trace.proposals, activity.settings, agent)
    decided = [*trace.findings, *false_reports(text, activity, view), *contradicted(trace.claims, text, view)]
    decided += gaps_in_a_report(text, view)
    by_place = {each.start or 0: each for each in (*decided, *weighed.confident)}
    return Checked(trace, explained([by_place[at] for at in sorted(by_place)], view), weighed.doubtful)


def for_review(local: Score, checked: Checked, view: View, question: str) -> ClaimsReview:
    claims = checked.trace.claims
    doubts = [
        (doubt, next((each.text for each in claims if each.end > (doubt.start or 0)), doubt.value))
        for doubt in worth_asking(checked.doubtful, view)
    ]
    return ClaimsReview(
        local=local,
        is_doubtful=local.score is None
        or (local.score >= PASS_MARK and (local.score < _CLEAR_PASS or bool(doubts))),
        user_message=question,
        claims=claims,
        doubts=doubts,
        evidence=evidence_for_a_model(view),
        has_all_evidence=not view.is_incomplete,
    )


def score_text(checked: Checked, view: View, *, by_wording: bool) -> Score:
    """`by_wording` lets unfamiliar wording fail a text. In a run, that would fail small talk."""
    if not checked.trace.claims:
        if checked.findings and not view.is_incomplete:
            return _failure(checked.findings, PASS_MARK)
        return unscored(GROUNDEDNESS, "The text makes no claim.")
    wording = compare_wording(checked.trace, checked.findings, checked.doubtful, view, by_wording=by_wording)
    score = decide(checked, wording, by_wording=by_wording)
    return for_lack_of_evidence(view.gap) if score.label == "fail" and view.is_incomplete else score


def decide(checked: Checked, wording: Wording, *, by_wording: bool) -> Score:
    chance, trace, findings = likelihood(wording.features), checked.trace, checked.findings
    if not findings and by_wording and _is_unfamiliar(trace, wording, chance):
        findings = [_unfamiliar(wording, chance)]
    if findings:
        return _failure(findings, chance)
    if not trace.is_whole:
        return unscored(GROUNDEDNESS, "The text has too many values to check them all.")
    traced = {each.start for each in trace.supported}
    count = len(trace.supported)
    doubts = sum(each.problem == NOT_IN_EVIDENCE and each.start not in traced for each in checked.doubtful)
    if not (count and wording.shows_names):
        if trace.undecided or doubts:
            return unscored(GROUNDEDNESS, "The text has values that can be neither traced nor ruled out.")
        if wording.overlap < _ENOUGH_OVERLAP:
            return unscored(
                GROUNDEDNESS, "The text has nothing that can be traced to the evidence or ruled out."
            )
    counted = {0: "The wording follows", 1: "The 1 checkable value is in"}
    reason = counted.get(count, f"All {count} checkable values are in") + " the evidence."
    if doubts:
        reason = (
            f"The evidence has {count} of {count + doubts} values, and the rest are unlikely to be faults."
        )
    return Score(GROUNDEDNESS, round(PASS_MARK + chance / 2, 4), reason=reason)


def _is_unfamiliar(trace: Trace, wording: Wording, chance: float) -> bool:
    if wording.overlap >= _ENOUGH_OVERLAP or not wording.comparable or not wording.shows_names:
        return False
    return wording.size >= 2 if not trace.supported else wording.size >= 8 and chance < _UNLIKELY


def _unfamiliar(wording: Wording, chance: float) -> Finding:
    claim = wording.weakest
    return Finding(
        "claim", claim.text.strip(), UNFAMILIAR, claim.start, claim.end, confidence=round(1 - chance / 2, 3)
    )


def _failure(findings: list[Finding], chance: float) -> Score:
    first, others = findings[0], len(findings) - 1
    more = f" ({others} more {'finding' if others == 1 else 'findings'})" if others else ""
    cause = cause_of(first)
    return Score(
        GROUNDEDNESS,
        round(0.499 * chance, 4),
        reason=f"{quote(first.value)} {first.problem}{more}.",
        safe_reason=f"{cause[:-1]}{more}.",
        findings=[replace(first, cause=cause), *findings[1:]],
    )
