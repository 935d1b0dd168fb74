"""The instruction adherence scorer: rules on text for a model call, and rules on tool use for its agent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from spanscore.config import Settings
from spanscore.jsonlike import dumps
from spanscore.record.steps import KINDS, BaseStep, ModelCall, ToolCall
from spanscore.score import ADHERENCE, Score
from spanscore.scorers.adherence.checking import score_adherence, unchecked
from spanscore.scorers.adherence.compiler import Compiled, compile_instruction, tools_named_in
from spanscore.scorers.adherence.rule import ToolUse
from spanscore.scorers.base import Context, Scorer
from spanscore.scorers.review import DirectivesReview, Review


class Adherence(Scorer):
    name = ADHERENCE
    kinds = KINDS[:-1]

    def applies_to(self, step: BaseStep, children: Sequence[BaseStep]) -> bool:
        asks_a_model = any(each.kind == "llm" for each in (step, *children))
        return asks_a_model and super().applies_to(step, children)

    def score(self, step: BaseStep, context: Context) -> Score | Review | None:
        return _score_text(step, context) if isinstance(step, ModelCall) else _score_agent(step, context)

    def evaluate(self, output: str, instruction: str, input: str = "") -> Review:
        directives = compile_instruction(instruction)
        local = score_adherence(directives, text=output)
        left = unchecked(directives)
        if not directives and instruction.strip():
            # A judge can still read an instruction that is no list of orders.
            local, left = replace(local, details=(("checked", 0), ("found", 1))), [instruction[:20_000]]
        return DirectivesReview(
            local=local, from_evaluate=True, text=output, user_message=input, directives=left
        )


def _directives(call: ModelCall, settings: Settings) -> tuple[Compiled, ...]:
    instruction = call.instruction or ""
    tools = call.tools.value or (tools_named_in(instruction) if call.span is None else ())
    return compile_instruction(
        instruction, tools, call.output_schema.value, settings.for_agent(call.agent).rules
    )


def _score_text(step: ModelCall, context: Context) -> Score | Review:
    directives, is_answer = _directives(step, context.settings), step.is_answer and not step.error
    score = score_adherence(directives, text=step.text, is_answer=is_answer)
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
        answer,
        context.run.user_message,
        context.earlier_turns.last_answer,
    )
    score = score_adherence(_directives(last, context.settings), text=answer, use=use)
    # A broken rule on text is the model call's failure, which reaches this step from below.
    below = context.scores_of(last).get(ADHERENCE)
    return None if below is not None and score.findings and score.findings == below.findings else score
