"""What the groundedness checks report."""

from __future__ import annotations

from dataclasses import replace

from spanscore.score import Finding
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.confidence import BY_RULE
from spanscore.scorers.groundedness.nearest import nearest_evidence

NOT_IN_EVIDENCE = "is in no evidence"
OF_ANOTHER_RECORD = "belongs to another record"
CONTRADICTED = "contradicts the evidence"
PAST_THE_LIMIT = (
    "Part of the evidence is missing or past the size limit, so what is not found may still be true."
)
MAX_FINDINGS = 50
_MAX_EXPLAINED = 5


def by_rule(kind: str, text: str, start: int, problem: str, evidence: str | None) -> Finding:
    """A finding on the words `text`, which begin at `start`."""
    shown = evidence and evidence[:200]
    return Finding(kind, text, problem, start, start + len(text), None, shown, confidence=BY_RULE)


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
