"""The instruction adherence scorer: rules on text for a model call, checks for a tool call, and rules on
tool use for their agent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from spanscore import faults
from spanscore.config import AgentSettings, Check, Settings
from spanscore.jsonlike import NO_FIELDS, NULL, dumps
from spanscore.record.steps import KINDS, BaseStep, ModelCall, ToolCall
from spanscore.score import ADHERENCE, Score
from spanscore.scorers.adherence.checking import Subject, score_adherence, unchecked
from spanscore.scorers.adherence.checks import Verdict, checks_on, run_checks
from spanscore.scorers.adherence.replies import without_thoughts
from spanscore.scorers.adherence.rule import ToolUse
from spanscore.scorers.adherence.rulebook import rulebook, rulebook_for
from spanscore.scorers.base import Context, Scorer
from spanscore.scorers.review import DirectivesReview, Review


class _Verdicts(dict[int, dict[Check, Verdict]]):
    """Those of each step's checks, by the step's start."""


class Adherence(Scorer):
    name = ADHERENCE
    kinds = KINDS
    version = "local/2"

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()

    def applies_to(self, step: BaseStep, children: Sequence[BaseStep]) -> bool:
        if isinstance(step, ToolCall):
            return bool(self._settings.agents and checks_on(step, self._settings))
        asks_a_model = any(each.kind == "llm" for each in (step, *children))
        return asks_a_model and super().applies_to(step, children)

    def score(self, step: BaseStep, context: Context) -> Score | Review | None:
        if isinstance(step, ToolCall):
            return _score_call(step, context)
        return _score_text(step, context) if isinstance(step, ModelCall) else _score_agent(step, context)

    def evaluate(self, output: str, instruction: str, input: str = "") -> Review:
        directives = rulebook(instruction, NO_FIELDS, NULL, AgentSettings())
        local = score_adherence(directives, Subject(output))
        left = unchecked(directives)
        if not directives and instruction.strip():
            # A judge can still read an instruction that is no list of orders.
            local, left = replace(local, details=(("checked", 0), ("found", 1))), [instruction[:20_000]]
        return DirectivesReview(
            local=local, from_evaluate=True, text=output, user_message=input, directives=left
        )


def _verdicts(step: BaseStep, context: Context) -> dict[Check, Verdict]:
    verdicts = run_checks(checks_on(step, context.settings), step, context.before)
    context.memo(_Verdicts)[step.started] = verdicts
    for check, verdict in verdicts.items():
        if not isinstance(verdict, bool):
            faults.warn(f'The check "{check.name}" could not be evaluated on a step: {verdict.safe_cause}.')
    return verdicts


def _score_call(step: ToolCall, context: Context) -> Score:
    directives = rulebook_for(step.issued_by or ModelCall(name="model", agent=step.agent), context.settings)
    return score_adherence(directives, Subject(verdicts=_verdicts(step, context)))


def _score_text(step: ModelCall, context: Context) -> Score | Review:
    directives, is_answer = rulebook_for(step, context.settings), step.is_answer and not step.error
    subject = Subject(
        step.text, is_answer, context.run.user_message, None, _verdicts(step, context), step.own_text
    )
    score = score_adherence(directives, subject)
    if not (context.has_model and is_answer and step.parent):
        return score
    calls = [call for call in context.calls if call.parent and call.parent.started == step.parent.started]
    return DirectivesReview(
        local=score,
        is_doubtful=score.label != "fail",
        text=step.text,
        user_message=context.run.user_message,
        directives=unchecked(directives),
        actions=[f"{call.name}({dumps(call.args)[:500]})" for call in calls[-30:]],
    )


def _score_agent(step: BaseStep, context: Context) -> Score | None:
    last = next(child for child in reversed(context.children) if isinstance(child, ModelCall))
    answer = last.text if last.is_answer and not last.error else None
    called = {call.name for call in context.calls if call.finished < step.started}
    use = ToolUse(
        [child for child in context.children if isinstance(child, ToolCall)],
        called | context.earlier_turns.tools_called,
        answer and without_thoughts(last.written).strip(),
        context.run.user_message,
        context.earlier_turns.last_answer,
        last.instruction or "",
    )
    # The checks that held below count as checked here. One that did not hold reaches this step from below.
    below = [
        item for child in context.children for item in context.memo(_Verdicts).get(child.started, {}).items()
    ]
    held: dict[Check, Verdict] = {check: verdict for check, verdict in below if verdict is True}
    held |= {check: verdict for check, verdict in below if not isinstance(verdict, bool)}
    subject = Subject(answer, True, context.run.user_message, use, held, last.own_text)
    score = score_adherence(rulebook_for(last, context.settings), subject)
    # So does a broken rule on text, which is the model call's failure.
    of_text = context.scores_of(last).get(ADHERENCE)
    return (
        None
        if of_text is not None and score.findings and set(score.findings) <= set(of_text.findings)
        else score
    )
