"""The groundedness scorer: a call's arguments and a model's text, against what came before."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from spanscore.config import Settings
from spanscore.jsonlike import NO_ITEMS, Json, freeze
from spanscore.record.steps import (
    FINISH_TOOL,
    INTERRUPTED,
    UNKNOWN,
    BaseStep,
    Container,
    ModelCall,
    RunStart,
    ToolCall,
    in_sibling_branches,
)
from spanscore.score import GROUNDEDNESS, Score, unscored
from spanscore.scorers.base import Context, Scorer
from spanscore.scorers.evidence.store import EvidenceStore, Mark, Turn
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.activity import Activity
from spanscore.scorers.groundedness.answer import Checked, check_text, for_review, score_text
from spanscore.scorers.groundedness.arguments import confident_findings, score_arguments, trace_arguments
from spanscore.scorers.groundedness.confidence import weigh
from spanscore.scorers.groundedness.findings import NOT_IN_EVIDENCE, evidence_for_a_model, worth_asking
from spanscore.scorers.groundedness.missing_instruction import unless_instructed
from spanscore.scorers.groundedness.provenance import attest
from spanscore.scorers.groundedness.speech import as_checked, unless_misheard
from spanscore.scorers.groundedness.tracing import trace_text
from spanscore.scorers.review import DoubtsReview, Review
from spanscore.scorers.tool_calls import CONTROL_TOOLS, may_have_acted, task_result

UNSEEN_SOURCE = "A value comes from an earlier answer whose evidence is not in the session's history."
_MAX_STEPS = 300


class Groundedness(Scorer):
    name = GROUNDEDNESS
    kinds = ("llm", "tool")
    version = "local/2"

    def applies_to(self, step: BaseStep, children: Sequence[BaseStep]) -> bool:
        is_unseen = getattr(step, "is_remote", False) or (
            isinstance(step, ModelCall) and step.is_spoken and step.is_unread
        )
        return is_unseen or super().applies_to(step, children)

    def score(self, step: BaseStep, context: Context) -> Score | Review | None:
        if isinstance(step, Container):
            return unscored(GROUNDEDNESS, "The agent is remote, so what it had to go by cannot be seen.")
        view = view_for(step, context.mark, context.turn, context.settings, explains=context.explains)
        if isinstance(step, ToolCall) and step.name == FINISH_TOOL and step.args:
            return _score_text(task_result(step), step, view, context)
        if isinstance(step, ToolCall):
            score = score_call(step, view, context.settings)
            score = unless_instructed(score, step, view, context) if context.run.lacks_instruction else score
            is_open = context.has_model and score.label != "fail"
            return _with_doubts(score, step, view, context) if is_open else score
        assert isinstance(step, ModelCall)
        if not step.written.strip():
            why = "The speech has no transcript." if step.is_unread else "Code wrote this text, and no model."
            return unscored(GROUNDEDNESS, why)
        if step.queries and step.sources == NO_ITEMS:
            return unscored(GROUNDEDNESS, "The model searched, and the response does not say what it found.")
        if step.is_spoken:
            text = as_checked(step.written, view, is_cut_off=step.finish_reason == INTERRUPTED)
            return _score_text(text, step, view, context)
        return _score_text(step.written, step, view, context)

    def evaluate(self, output: str, context: Any, input: str = "") -> Score | Review:
        """A text that is meant to rest on `context` alone: text, JSON-like data, or a list of texts."""
        is_list = isinstance(context, list | tuple) and all(isinstance(each, str) for each in context)
        pieces = [freeze(piece) for piece in (context if is_list and context else [context]) if piece != ""]
        if not pieces and not input:
            return unscored(GROUNDEDNESS, "There is no evidence to check the text against.")
        store = EvidenceStore(_NO_SETTINGS)
        turn = store.begin(RunStart(user_message=input))
        calls = [ToolCall(name="context", result=Json.of(piece)) for piece in pieces]
        for call in calls:
            store.take(turn, call)
        step = ModelCall(name="model", started=1)
        view = view_for(step, store.mark(turn, step), turn, _NO_SETTINGS)
        checked = check_text(output, view, Activity(calls, frozenset(), _NO_SETTINGS, is_in_a_run=False))
        review = for_review(score_text(checked, view, by_wording=True), checked, view, input)
        return replace(review, from_evaluate=True)


def _score_text(text: str, step: BaseStep, view: View, context: Context) -> Score | Review:
    if context.settings.for_agent(step.agent).creative:
        return unscored(GROUNDEDNESS, "The settings say that this agent is meant to invent.")
    activity = _activity_before(step, context)
    checked = _less_relayed(check_text(text, view, activity, step.agent), step, context)
    score = _unless_hearsay(
        score_text(checked, view, by_wording=False),
        view,
        lambda trusting: bool(check_text(text, trusting, activity, step.agent).findings),
    )
    score = unless_misheard(score, view) if context.run.is_spoken else score
    score = unless_instructed(score, step, view, context, text) if context.run.lacks_instruction else score
    if score.findings and text != getattr(step, "written", None):
        # Places in a rewritten text would point at the wrong words.
        score = score._with(findings=tuple(replace(each, start=None, end=None) for each in score.findings))
    if score.reason == UNSEEN_SOURCE or not context.has_model:
        return score
    return for_review(score, checked, view, context.run.user_message)


def _less_relayed(checked: Checked, step: BaseStep, context: Context) -> Checked:
    """A value that an inner agent's answer did not fail on does not fail where its caller passes it on."""
    inner = [
        each.written
        for each in (context.earlier[-_MAX_STEPS:] if checked.findings else ())
        if isinstance(each, ModelCall)
        and each.agent != step.agent
        and any(above.kind == "tool" for above in each.ancestors())
        and (score := context.scores_of(each).get(GROUNDEDNESS)) is not None
        and score.label != "fail"
        and score.reason != UNSEEN_SOURCE  # It would fail where that source is seen.
    ]
    relayed = [
        each
        for each in checked.findings
        if each.problem == NOT_IN_EVIDENCE and any(each.value in text for text in inner)
    ]
    findings = [each for each in checked.findings if each not in relayed]
    return replace(checked, findings=findings, doubtful=[*checked.doubtful, *relayed])


def inventions_in(reply: ModelCall, view: View, settings: Settings) -> list[str]:
    if view.is_incomplete or settings.for_agent(reply.agent).creative:
        return []
    findings = weigh(
        trace_text(reply.written, view.trusting_hearsay()).proposals, settings, reply.agent
    ).confident
    return [each.value for each in findings if each.problem == NOT_IN_EVIDENCE]


def _with_doubts(score: Score, call: ToolCall, view: View, context: Context) -> Score | Review:
    proposals = trace_arguments(call, view, context.settings).proposals
    doubts = worth_asking(weigh(proposals, context.settings, call.agent).doubtful, view)
    if not doubts:
        return score
    return DoubtsReview(
        local=score,
        user_message=context.run.user_message,
        doubts=[(each, f"the argument {each.path} of a call to {call.name}") for each in doubts],
        evidence=evidence_for_a_model(view),
    )


def _activity_before(step: BaseStep, context: Context) -> Activity:
    seen = [
        each
        for each in context.earlier[-_MAX_STEPS:]
        if each.kind != "llm" and each.finished < step.started and not in_sibling_branches(each, step)
    ]
    calls = [each for each in seen if isinstance(each, ToolCall) and each.name not in CONTROL_TOOLS]
    actors = {each.name for each in seen if may_have_acted(each, context.settings)}
    if len(context.earlier) > _MAX_STEPS:
        actors.add(UNKNOWN)
    return Activity(
        sorted(calls, key=lambda call: call.started), context.earlier_turns.actors | actors, context.settings
    )


_NO_SETTINGS = Settings()


def view_for(step: BaseStep, mark: Mark, turn: Turn, settings: Settings, *, explains: bool = True) -> View:
    return View(mark, turn, step, partial(attest, settings, step.agent), explains=explains)


def score_call(call: ToolCall, view: View, settings: Settings) -> Score:
    score = _unless_hearsay(
        score_arguments(trace_arguments(call, view, settings), call, view, settings),
        view,
        lambda trusting: bool(confident_findings(trace_arguments(call, trusting, settings), call, settings)),
    )
    return unless_misheard(score, view) if call.issued_by and call.issued_by.is_spoken else score


def _unless_hearsay(score: Score, view: View, fails_in: Callable[[View], bool]) -> Score:
    """A failure that unseen evidence could explain is no failure, and no pass either."""
    if score.label == "fail" and view.has_hearsay and not fails_in(view.trusting_hearsay()):
        return unscored(GROUNDEDNESS, UNSEEN_SOURCE)
    return score
