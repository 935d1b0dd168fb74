"""What holds of a step even if its run is not scored: errors, refusals, the guard's actions, loop passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from spanscore.record.fingerprints import fingerprint, tools_fingerprint
from spanscore.record.steps import CONTAINERS, BaseStep, Container, ModelCall, RunStart, ToolCall
from spanscore.score import Facts
from spanscore.scorers.groundedness.claims import is_refusal
from spanscore.scorers.tool_calls import has_failed

TRAITS = ("model", "prompt.hash", "tools.hash", "release")
BLOCKING_REASONS = (
    "SAFETY",
    "PROHIBITED_CONTENT",
    "BLOCKLIST",
    "SPII",
    "RECITATION",
    "IMAGE_SAFETY",
    "JAILBREAK",
)


def guard_facts(step: BaseStep) -> dict[str, str | int | bool]:
    return (
        {"guard.action": step.guard_action, "guard.rule": step.guard_rule or ""} if step.guard_action else {}
    )


def facts_of(
    step: BaseStep, children: Sequence[BaseStep], siblings: Sequence[BaseStep], escalated: bool
) -> Facts:
    """`siblings` finished before the step. `escalated` says whether its last child ended a loop."""
    facts = guard_facts(step)
    is_held = step.guard_action == "blocked" or getattr(step, "confirmation", None) in ("asked", "refused")
    if isinstance(step, ToolCall) and not is_held and has_failed(step):
        facts["tool.error"] = "raised" if step.error else "returned"
    if isinstance(step, ModelCall) and (step.error in BLOCKING_REASONS or is_refusal(step.text)):
        facts["refusal"] = "blocked" if step.error else "declined"
    if isinstance(step, Container) and _is_loop(step.parent):
        facts["loop.iteration"] = 1 + sum(
            each.name == step.name and each.stopped != "error" for each in siblings
        )
    if isinstance(step, Container) and _is_loop(step):
        iterations = facts["loop.iterations"] = max(visits(children).values(), default=0)
        if step.max_iterations is not None:
            facts["loop.limit"] = step.max_iterations
        facts["loop.exit"] = _exit_of(step, iterations, escalated)
    return facts


def trait_facts(run: RunStart, step: BaseStep, earlier: Sequence[BaseStep]) -> Facts:
    """What may explain a change in scores. The outermost step has the release, and the last model."""
    facts: dict[str, str | None] = {}
    if isinstance(step, ModelCall):
        prompt = step.template or (step.instruction and fingerprint(step.instruction))
        facts = {"model": step.model, "prompt.hash": prompt, "tools.hash": tools_fingerprint(step.tools)}
    elif step.parent is None:
        models = (each.model for each in reversed(earlier) if isinstance(each, ModelCall))
        facts = {"model": next(models, None), "release": run.release}
    return {name: value for name, value in facts.items() if value}


def visits(children: Sequence[BaseStep]) -> Counter[str]:
    """How often each child ran. An attempt that raised and was retried is not a pass of its own."""
    passes = [child for child in children if child.kind in CONTAINERS]
    return Counter(child.name for child in passes if child.stopped != "error" or child is passes[-1])


def _is_loop(step: BaseStep | None) -> bool:
    return isinstance(step, Container) and step.shape in ("loop", "cycle")


def _exit_of(loop: Container, iterations: int, escalated: bool) -> str:
    if loop.stopped in ("guard", "error") or (loop.stopped and not escalated):
        return str(loop.stopped)
    ran_out = loop.max_iterations is not None and iterations >= loop.max_iterations
    return "max_iterations" if ran_out and not escalated else "completed"
