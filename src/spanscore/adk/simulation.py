"""Conversations between an agent and ADK's simulated user."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from google.adk.evaluation.conversation_scenarios import ConversationScenario
from google.adk.evaluation.simulation.llm_backed_user_simulator import (
    LlmBackedUserSimulator,
    LlmBackedUserSimulatorConfig,
)
from google.adk.events import Event
from google.genai import types
from pydantic import ValidationError

from spanscore.config import explain
from spanscore.formats.cases import read_data
from spanscore.sources.fields import MALFORMED, describe, field, objects


class Scenario(NamedTuple):
    id: str
    plan: ConversationScenario
    state: dict[str, Any]


class SimulatorError(RuntimeError):
    """The simulated user failed, which says nothing about the agent."""


def read_scenarios(path: str) -> list[Scenario]:
    """From ADK's scenario file, or from the scenarios of an eval set."""
    scenarios: list[Scenario] = []
    try:
        for document in read_data(path):
            listed = objects(
                document if isinstance(document, list) else field(document, "scenarios"), "scenarios"
            )
            cases = [{"conversation_scenario": each} for each in listed] + objects(
                field(document, "eval_cases"), "eval_cases"
            )
            for case in cases:
                if plan := field(case, "conversation_scenario"):
                    name = field(case, "eval_id") or f"scenario-{len(scenarios) + 1}"
                    scenarios.append(
                        Scenario(name, _plan(plan), field(field(case, "session_input"), "state") or {})
                    )
    except MALFORMED as error:
        raise ValueError(f"{path}: {describe(error)}") from None
    if not scenarios:
        raise ValueError(
            f'{path}: no scenarios; expected {{"scenarios": [{{"starting_prompt", "conversation_plan"}}]}}'
        )
    return scenarios


def _plan(given: dict[str, Any]) -> ConversationScenario:
    try:
        return ConversationScenario.model_validate(given)
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    except Exception as error:  # ADK has an error class of its own for an unknown persona.
        raise ValueError(str(error)) from None


async def user_messages(
    scenario: Scenario, model: str | None, max_turns: int, events: list[Event]
) -> AsyncIterator[types.Content]:
    """The user's next message, until they are done. The caller adds the agent's events to `events`."""
    config = LlmBackedUserSimulatorConfig(max_allowed_invocations=max_turns)
    config.model = model or config.model
    try:
        simulator = LlmBackedUserSimulator(config=config, conversation_scenario=scenario.plan)
        while message := (await simulator.get_next_user_message(list(events))).user_message:
            events.append(Event(author="user", content=message))
            yield message
    except Exception as error:
        raise SimulatorError(
            f"The simulated user ({config.model}) failed: {type(error).__name__}: {error}"
        ) from None
