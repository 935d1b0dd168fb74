"""Routing: where a transfer or a graph route sent the run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from spanscore.config import Settings
from spanscore.record.steps import (
    CONTAINERS,
    TRANSFER_TOOL,
    UNKNOWN,
    BaseStep,
    Container,
    ModelCall,
    ToolCall,
)
from spanscore.run import Run, Step
from spanscore.score import ROUTING, Finding, Score, badness, quote
from spanscore.scorers.base import Context, Scorer, awaited
from spanscore.scorers.plans import score_plan
from spanscore.scorers.review import Review, RouteReview
from spanscore.scorers.tool_calls import CONTROL_TOOLS

ExpectedRoute = Callable[[Step, Run], str | None]


class Routing(Scorer):
    """`expected_route` is the user's function that says where a step should have gone."""

    name = ROUTING
    kinds = CONTAINERS

    def __init__(self, expected_route: ExpectedRoute | None = None, settings: Settings | None = None) -> None:
        self._expected_route = expected_route
        self._settings = settings or Settings()
        self.runs_user_code = expected_route is not None

    def applies_to(self, step: BaseStep, children: Sequence[BaseStep]) -> bool:
        if step.kind not in self.kinds:
            return False
        if self._settings.for_agent(step.name).plan and children:
            return True
        may_transfer = any(
            isinstance(each, ModelCall) and TRANSFER_TOOL in each.tools.value for each in children[:1]
        )
        return route_of(step, children) is not None or (may_transfer and self.runs_user_code)

    def score(self, step: BaseStep, context: Context) -> Score | Review | None:
        assert isinstance(step, Container)
        given = self._score_choice(step, context)
        key = self._settings.for_agent(step.name).plan
        # The runner's own step may have its root agent's name.
        if key is None or [child.name for child in context.children[:1]] == [step.name]:
            return given
        by_plan = score_plan(context.children, key, context.before)
        by_choice = given.local if isinstance(given, Review) else given
        if by_choice is None:
            return by_plan
        by_plan = by_plan._with(details=by_choice.details)
        has_no_say = by_choice.score is None and not isinstance(given, Review)
        return by_plan if has_no_say or badness(by_plan) > badness(by_choice) else given

    def _score_choice(self, step: Container, context: Context) -> Score | Review | None:
        route = route_of(step, context.children)
        # The agent that takes a turn also chooses a route by keeping it.
        if route is None and any(
            each.kind == "llm" and each.started < step.started for each in context.earlier
        ):
            return None
        expected = awaited(self._expected_route(*context.views(step))) if self._expected_route else None
        if route is None and expected is None:
            return None
        score = _score_route(step, route, None if expected is None else str(expected), context)
        if score.label == "unscored" and step.descriptions and step.route:
            message = context.run.user_message
            return RouteReview(
                local=score, user_message=message, options=step.descriptions, chosen=step.route
            )
        return score


def route_of(step: BaseStep, children: Sequence[BaseStep]) -> str | None:
    if step.route is not None:
        return step.route
    transfers = [
        child
        for child in children
        if isinstance(child, ToolCall) and child.name == TRANSFER_TOOL and child.guard_action != "blocked"
    ]
    return str(transfers[-1].args.get("agent_name")) if transfers else None


def _score_route(step: Container, route: str | None, expected: str | None, context: Context) -> Score:
    chosen = step.name if route is None else route
    exists = route is None or step.routes is None or not set(route.split(",")).isdisjoint(step.routes)
    # A route that leads nowhere is a model's own text.
    is_declared = route is None or (step.routes is not None and exists)
    target = step.target or (chosen if is_declared else UNKNOWN)
    details = [("target", target)] + ([("expected", expected)] if expected else [])

    def failure(problem: str, cause: str, reason: str = "", safe_reason: str = "") -> Score:
        finding = Finding("route", chosen, problem, cause=cause)
        return Score(
            ROUTING,
            0.0,
            "fail",
            reason or cause,
            0,
            [finding],
            safe_reason=safe_reason or cause,
            details=details,
        )

    if not exists:
        valid = f"does not exist (there are {', '.join(step.routes or ())})."
        cause = "The chosen target does not exist."
        return failure(
            "does not exist", cause, f"The target {quote(chosen)} {valid}", f"The chosen target {valid}"
        )
    if _hands_back_idle(step, chosen, context):
        return failure("was handed back to with no progress", f"Handed back to {target} with no progress.")
    if expected is None:
        return Score(ROUTING, reason="No expected route was given.", details=details)
    if expected in (chosen, *(step.target or "").split(",")):
        reason = f"Routed to {expected}, as expected."
        return Score(ROUTING, 1.0, reason=reason, details=[("target", expected), *details[1:]])
    return failure("is not the expected route", f"Routed to {target}, not to {expected}.")


def _hands_back_idle(step: BaseStep, target: str, context: Context) -> bool:
    if step.kind != "agent" or target == step.name:
        return False
    model_calls = [child for child in context.children if isinstance(child, ModelCall)]
    worked = any(call.is_answer for call in model_calls) or any(
        child.kind == "tool" and child.name not in CONTROL_TOOLS for child in context.children
    )
    said = sum(len(call.text) for call in model_calls) > 200
    return not (worked or said) and any(
        call.name == TRANSFER_TOOL and call.agent == target and call.args.get("agent_name") == step.name
        for call in context.calls
        if call.started < step.started
    )
