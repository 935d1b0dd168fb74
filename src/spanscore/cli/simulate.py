"""`spanscore simulate`"""

from __future__ import annotations

import asyncio
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from spanscore.cli.agents import agent_option
from spanscore.cli.common import BadInput, files_argument, note, scoring_options
from spanscore.cli.outputs import span_destinations
from spanscore.cli.verdicts import GateRequest, gate_options
from spanscore.gate import Outcome, outcome_of
from spanscore.report.summary import Summary

if TYPE_CHECKING:
    from spanscore.adk.simulation import Scenario
    from spanscore.cli.stage import Stage
    from spanscore.staging import Conversation


@click.command()
@files_argument
@agent_option(required=True)
@click.option("--user-model", metavar="NAME", help="The model that plays the user. [default: ADK's own]")
@click.option("--max-turns", type=click.IntRange(1), default=10, show_default=True)
@click.option("-o", "--output", metavar="FILE", help="Write the conversations here, as a recording.")
@gate_options
@scoring_options
def simulate(
    files: tuple[str, ...],
    agent: str,
    user_model: str | None,
    max_turns: int,
    output: str | None,
    **options: Any,
) -> None:
    """Let ADK's simulated user talk to an agent, score every turn, and gate on the result.

    FILE holds ADK conversation scenarios. The agent's real tools run. The exit code is 1 if the gate fails.
    """
    try:
        from spanscore.adk.simulation import read_scenarios
    except ImportError as error:
        raise BadInput(f"simulate needs the extra `eval`: pip install 'spanscore[eval]' ({error}).") from None
    from spanscore.cli.stage import staged

    request, summary = GateRequest.take_from(options, files), Summary()
    try:
        scenarios = [
            scenario for file in files for scenario in read_scenarios(file) if request.wants(scenario.id)
        ]
    except ValueError as error:
        raise BadInput(str(error)) from None
    outcomes: list[Outcome] = []
    unfinished = 0
    with ExitStack() as stack, staged(agent, options) as stage:
        request.validate(stage.scoring)
        destinations = span_destinations(stack, output, None, files)
        for at, scenario in enumerate(scenarios, 1):
            conversation, failure = asyncio.run(_play(scenario, stage, user_model, max_turns))
            unfinished += failure is not None
            note(
                f"error: {scenario.id}: {failure}"
                if failure
                else f"{scenario.id}: {len(conversation.turns)} turns ({at} of {len(scenarios)})"
            )
            summary.add_session(conversation.runs)
            for number, turn in enumerate(conversation.turns, 1):
                outcomes.append(
                    outcome_of(
                        f"{scenario.id} turn {number}", [turn.run] if turn.run else [], error=turn.error
                    )
                )
                for send in destinations:
                    send(turn.spans)
    sys.exit(request.conclude(outcomes, summary, "A simulated user failed" if unfinished else None))


async def _play(
    scenario: Scenario, stage: Stage, model: str | None, max_turns: int
) -> tuple[Conversation, str | None]:
    from spanscore.adk.simulation import SimulatorError, user_messages
    from spanscore.staging import Conversation

    events: list[Any] = []
    async with Conversation(stage.scored, stage.agent, scenario.id, scenario.state) as conversation:
        try:
            async for message in user_messages(scenario, model, max_turns, events):
                turn = await conversation.say(message)
                events += turn.events
                if turn.error:
                    break
        except SimulatorError as error:
            return conversation, str(error)
    return conversation, None
