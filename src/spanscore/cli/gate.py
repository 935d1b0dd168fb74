"""`spanscore gate`"""

from __future__ import annotations

import asyncio
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from spanscore.cli.agents import agent_option
from spanscore.cli.common import BadInput, files_argument, load_scoring, note, scoring_options
from spanscore.cli.inputs import Inputs, note_live_scores
from spanscore.cli.outputs import Send, span_destinations
from spanscore.cli.verdicts import GateRequest, gate_options
from spanscore.formats.cases import Case, read_cases
from spanscore.gate import Outcome, outcome_of, outcomes_of_session
from spanscore.report.summary import Summary

if TYPE_CHECKING:
    from spanscore.cli.stage import Stage


@click.command()
@files_argument
@agent_option(required=False)
@click.option("-o", "--output", metavar="FILE", help="With --agent, write the runs here, as a recording.")
@gate_options
@scoring_options
def gate(files: tuple[str, ...], agent: str | None, output: str | None, **options: Any) -> None:
    """Pass or fail a build on recordings, or on cases run against an agent.

    With --agent, FILE is a case file or an ADK eval set, and the agent's real tools run.
    The exit code is 1 if the gate fails.
    """
    request, summary = GateRequest.take_from(options, files), Summary()
    if agent:
        sys.exit(request.conclude(_run_cases(agent, output, request, summary, options), summary))
    if output:
        raise BadInput("--output needs --agent. To write scored recordings, use `spanscore score -o`.")
    scoring = load_scoring(**options)
    request.validate(scoring)
    inputs, outcomes = Inputs(files), []
    for runs in inputs.sessions(scoring):
        if request.wants(runs[0].session_id or runs[0].trace_id or ""):
            summary.add_session(runs)
            outcomes += outcomes_of_session(runs)
    note_live_scores(summary)
    if not (summary.verdicts["pass"] or summary.verdicts["fail"]):
        note("If this is a case file or an eval set to run, give --agent too.")
    trouble = "Some input could not be read" if inputs.problems else None
    if summary.scored_live and (
        idle := [each.name for each in scoring.custom if each.name not in summary.scores]
    ):
        trouble = trouble or f"{idle[0]} could not run, since the spans hold no content"
    sys.exit(request.conclude(outcomes, summary, trouble))


def _run_cases(
    agent: str, output: str | None, request: GateRequest, summary: Summary, options: dict[str, Any]
) -> list[Outcome]:
    from spanscore.cli.stage import staged

    try:
        by_file = {file: read_cases(file) for file in request.files}
    except ValueError as error:
        raise BadInput(str(error)) from None
    cases = [case for own in by_file.values() for case in own if request.wants(case.id)]
    if any(by_file.values()) and (empty := [file for file, own in by_file.items() if not own]):
        raise BadInput(f"{empty[0]} has no cases.")
    routes: list[str] = []
    by_case = (
        {"expected_route": lambda *_: routes.pop(0) if routes else None}
        if any(case.expected_route for case in cases)
        else {}
    )
    outcomes = []
    with ExitStack() as stack, staged(agent, options, **by_case) as stage:
        request.validate(stage.scoring)
        destinations = span_destinations(stack, output, None, request.files)
        for number, case in enumerate(cases, 1):
            routes[:] = case.expected_route
            outcomes.append(asyncio.run(_run_case(case, stage, summary, destinations)))
            note(f"{case.id}: {outcomes[-1].label} ({number} of {len(cases)})")
    return outcomes


async def _run_case(case: Case, stage: Stage, summary: Summary, destinations: list[Send]) -> Outcome:
    from spanscore.staging import Conversation

    async with Conversation(stage.scored, stage.agent, case.id, case.state) as conversation:
        for message in case.messages:
            turn = await conversation.say(message)
            for send in destinations:
                send(turn.spans)
            if turn.error:
                break
    summary.add_session(conversation.runs)
    return outcome_of(case.id, conversation.runs, case, conversation.error)
