"""What a local scorer hands to a deeper model, and the one method that such a model has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Protocol

from spanscore.score import Finding, Score, faulted
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.groundedness.claims import Claim


@dataclass(frozen=True, kw_only=True)
class Review:
    """A local result with what it rests on. Its type says what a model is asked."""

    local: Score
    is_doubtful: bool = True
    from_evaluate: bool = False  # There a text should rest on its context alone.
    user_message: str = ""

    @property
    def has_question(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class DoubtsReview(Review):
    """Is each finding that was too doubtful to fail the step a real fault?"""

    doubts: Sequence[tuple[Finding, str]]  # Each with the sentence or the call that it stands in.
    evidence: Sequence[Source]

    @property
    def has_question(self) -> bool:
        return bool(self.doubts)


@dataclass(frozen=True, kw_only=True)
class ClaimsReview(Review):
    """Does the evidence bear out each claim?"""

    claims: Sequence[Claim]
    doubts: Sequence[tuple[Finding, str]] = ()
    evidence: Sequence[Source]
    has_all_evidence: bool

    @property
    def has_question(self) -> bool:
        return bool(self.claims)

    def narrowed(self) -> Review:
        """The smaller question, if the local scorer has named its doubts."""
        if not self.doubts:
            return self
        return DoubtsReview(
            local=self.local,
            is_doubtful=self.is_doubtful,
            user_message=self.user_message,
            doubts=self.doubts,
            evidence=self.evidence,
        )


@dataclass(frozen=True, kw_only=True)
class DirectivesReview(Review):
    """Do the text and the actions follow the directives that code could not check?"""

    text: str
    directives: Sequence[str]
    actions: Sequence[str] = ()

    @property
    def has_question(self) -> bool:
        return bool(self.directives)


@dataclass(frozen=True, kw_only=True)
class RouteReview(Review):
    """Does the chosen agent suit the request? `options` are the agents, with their descriptions."""

    options: Mapping[str, str]
    chosen: str


class Model(Protocol):
    def review(self, review: Review) -> Future[Score] | None:
        """A better score in time, or None to let the local one stand. The future never raises."""


def fallback(local: Score, error_type: str, *, keep_local: bool) -> Score:
    """What stands when a model could not answer."""
    if keep_local:
        return replace(local, details=(*local.details, ("fallback", error_type)))
    reason = f"The model gave no verdict ({error_type})."
    return replace(faulted(local.name, reason, error_type), scorer=local.scorer)
