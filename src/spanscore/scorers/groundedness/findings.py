"""What the groundedness checks report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from spanscore.score import GROUNDEDNESS, Finding, Score, unscored
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.confidence import BY_RULE
from spanscore.scorers.groundedness.nearest import nearest_evidence

NOT_IN_EVIDENCE = "is in no evidence"
OF_ANOTHER_RECORD = "belongs to another record"
CONTRADICTED = "contradicts the evidence"
UNFAMILIAR = "has little in common with the evidence"
_ANY_GAP = "Part of the evidence is missing, unreadable or too large"
MAX_FINDINGS = 50
_MAX_EXPLAINED = 5
_WORTH_ASKING = 0.15  # A judge is asked about a doubtful finding from this confidence up.
_SUBJECTS = {"outcome": "The text", "flag": "A claim", "status": "A claim"}


def by_rule(kind: str, text: str, start: int, problem: str, evidence: str | None) -> Finding:
    """A finding on the words `text`, which begin at `start`."""
    shown = evidence and evidence[:200]
    return Finding(kind, text, problem, start, start + len(text), None, shown, confidence=BY_RULE)


def cause_of(finding: Finding) -> str:
    """A sentence on the finding that quotes nothing of the run."""
    article = "An" if finding.kind[0] in "aei" else "A"
    return f"{_SUBJECTS.get(finding.kind, f'{article} {finding.kind}')} {finding.problem}."


def for_lack_of_evidence(gap: str | None) -> Score:
    return unscored(GROUNDEDNESS, f"{gap or _ANY_GAP}, so what is not found may still be true.")


def worth_asking(doubtful: Iterable[Finding], view: View) -> list[Finding]:
    """The doubts that a judge could settle. With evidence missing, it could settle none."""
    return [each for each in doubtful if each.confidence >= _WORTH_ASKING and not view.is_incomplete]


def evidence_for_a_model(view: View) -> list[Source]:
    return view.latest(50, "tool", "user", "state", "instruction")


def explained(findings: list[Finding], view: View) -> list[Finding]:
    """The findings, the first few with the evidence that comes nearest."""
    return [
        replace(
            each, evidence=nearest_evidence(each.value, view, is_number=each.kind in ("number", "amount"))
        )
        if at < _MAX_EXPLAINED and each.problem == NOT_IN_EVIDENCE
        else each
        for at, each in enumerate(findings[:MAX_FINDINGS])
    ]
