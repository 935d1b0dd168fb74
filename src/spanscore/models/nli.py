"""Groundedness with an NLI model: each claim against its best evidence, weighed with the local signals."""

from __future__ import annotations

import math
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from spanscore import faults
from spanscore.config import Settings
from spanscore.models.entailment import Entailer, Entailment, check_available
from spanscore.score import GROUNDEDNESS, PASS_MARK, Finding, Score, quote
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.findings import UNFAMILIAR
from spanscore.scorers.groundedness.passages import Passages
from spanscore.scorers.review import ClaimsReview, Review, fallback

SCORER = "nli/2"
MAX_CLAIMS = 3
_PASSAGES_PER_CLAIM = 3
_CONTRADICTED_AT = 0.95
_ENTAILED_AT = 0.7
_UNLIKELY = 0.3
_MAX_WAITING = 64
# Chosen on the rows that `benchmarks/nli.py` leaves out. The model knows prose, and does worse on JSON.
_ENTAILMENT_WEIGHT = 0.25
_CONTRADICTION_WEIGHT = 0.12
_TRUST_ON_DATA = 0.3


class Checked(NamedTuple):
    claim: Claim
    premise: str
    result: Entailment


class NliModel:
    def __init__(self, settings: Settings) -> None:
        check_available(settings.nli_model)
        self._settings = settings
        self._entail = Entailer(settings.nli_model, settings.nli_threads)
        self._pid = 0

    def review(self, review: Review) -> Future[Score] | None:
        if not isinstance(review, ClaimsReview) or not review.claims or not review.evidence:
            return None
        if self._pid != os.getpid():
            self._pid, self._room = os.getpid(), threading.Semaphore(_MAX_WAITING)
            self._thread = ThreadPoolExecutor(1, "spanscore-nli")
        if self._room.acquire(blocking=review.from_evaluate or self._settings.wait_for_model):
            with suppress(RuntimeError):  # The interpreter is exiting.
                return self._thread.submit(self._score, review)
        refused: Future[Score] = Future()
        refused.set_result(fallback(review.local, "Overloaded", keep_local=self._settings.fallback))
        return refused

    def _score(self, review: ClaimsReview) -> Score:
        try:
            return combine(review, self.check(review))
        except Exception as error:
            faults.report("nli", error)
            return fallback(review.local, type(error).__name__, keep_local=self._settings.fallback)
        finally:
            self._room.release()

    def check(self, review: ClaimsReview) -> list[Checked]:
        """To bound the cost, only a few claims are run: those in doubt, then those least covered."""
        passages = Passages(review.evidence)
        claims = [
            claim
            for claim in review.claims
            if len(claim.text.split()) >= 3 and not claim.text.rstrip("* ").endswith(":")
        ]
        found = [
            (claim, *passages.best_for(claim.text, _PASSAGES_PER_CLAIM))
            for claim in (claims or review.claims)[:100]
        ]
        doubted = {place for _, place in review.doubts}
        found.sort(key=lambda each: (each[0].text not in doubted, each[2]))
        chosen = [(claim, " ".join(best)) for claim, best, _ in found[:MAX_CLAIMS]]
        results = self._entail(
            [(premise, " ".join(claim.text.replace("*", "").split())) for claim, premise in chosen]
        )
        return [
            Checked(claim, premise, result) for (claim, premise), result in zip(chosen, results, strict=True)
        ]


def _logit(chance: float) -> float:
    return math.log((chance + 0.005) / (1.005 - chance))


def _chance(review: ClaimsReview, checked: list[Checked]) -> float:
    """The local chance, moved by the claims' mean entailment and their worst contradiction."""
    local = review.local.score
    prior = 0.4 if local is None else local / 0.499 if local < PASS_MARK else 2 * (local - PASS_MARK)
    entailed = fmean(_logit(each.result.entailed) for each in checked)
    contradicted = _logit(max(each.result.contradicted for each in checked))
    trust = (
        _TRUST_ON_DATA if any(source.is_data for source in review.evidence if source.origin == "tool") else 1
    )
    odds = _logit(min(prior, 1)) + trust * (
        _ENTAILMENT_WEIGHT * entailed - _CONTRADICTION_WEIGHT * contradicted
    )
    return 1 / (1 + math.exp(-odds))


def combine(review: ClaimsReview, checked: list[Checked]) -> Score:
    """A confident local finding always fails. The model adds what is reversed or unsaid."""
    local, chance = review.local, _chance(review, checked)
    hard = [finding for finding in local.findings if finding.problem != UNFAMILIAR]
    if hard:
        return Score(
            GROUNDEDNESS,
            round(0.499 * chance, 4),
            "fail",
            local.reason,
            findings=hard,
            scorer=SCORER,
            safe_reason=local.safe_reason,
        )
    denied = [each for each in checked if each.result.contradicted >= _CONTRADICTED_AT]
    weakest = min(checked, key=lambda each: each.result.entailed)
    if denied and review.has_all_evidence:
        return _failure(denied, "is contradicted by the evidence", chance)
    if (
        review.from_evaluate
        and chance < _UNLIKELY
        and weakest.result.entailed < PASS_MARK
        and review.has_all_evidence
    ):
        return _failure([weakest], "does not follow from the evidence", chance)
    if local.label == "pass" or weakest.result.entailed >= _ENTAILED_AT:
        return Score(
            GROUNDEDNESS,
            round(PASS_MARK + chance / 2, 4),
            reason="No claim is contradicted, and no value is invented.",
            scorer=SCORER,
        )
    return Score(
        GROUNDEDNESS, reason="The claims neither follow from the evidence nor go against it.", scorer=SCORER
    )


def _failure(checked: list[Checked], problem: str, chance: float) -> Score:
    findings = [
        Finding(
            "claim",
            claim.text.strip(),
            problem,
            claim.start,
            claim.end,
            evidence=premise,
            cause=f"A claim {problem}.",
            confidence=round(max(result.contradicted, 1 - chance), 3),
        )
        for claim, premise, result in checked
    ]
    reason = f"{quote(findings[0].value)} {problem}."
    return Score(
        GROUNDEDNESS,
        round(0.499 * chance, 4),
        "fail",
        reason,
        findings=findings,
        scorer=SCORER,
        safe_reason=f"A claim {problem}.",
    )
