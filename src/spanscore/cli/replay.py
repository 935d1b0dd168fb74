"""`spanscore replay`"""

from __future__ import annotations

import asyncio
import sys
from contextlib import ExitStack
from typing import Any

import click

from spanscore.cli.agents import agent_option
from spanscore.cli.common import BadInput, files_argument, json_option, note, out, print_json, scoring_options
from spanscore.cli.inputs import Inputs
from spanscore.cli.outputs import Send, default_destination, span_destinations
from spanscore.cli.stage import Stage, staged
from spanscore.config import not_one_of
from spanscore.job import left_undone
from spanscore.jsonlike import CUT
from spanscore.otel.rescored import linked_to
from spanscore.report.comparison import Comparison
from spanscore.report.terminal import counted
from spanscore.run import Run
from spanscore.sources.adk.inspecting import everything_under, tool_names
from spanscore.sources.adk.replay import Playback, outside_changes
from spanscore.staging import Conversation


@click.command()
@files_argument
@agent_option(required=True)
@click.option("--live-tool", "live_tools", multiple=True, metavar="NAME", help="Really run this tool.")
@click.option(
    "--recorded-model", is_flag=True, help="Answer model calls from the recording too. Needs no key."
)
@click.option("-o", "--output", metavar="FILE", help="Write the new spans here, as a recording.")
@click.option("--endpoint", metavar="URL", help="Send the new spans to this OTLP endpoint.")
@json_option
@scoring_options
def replay(
    files: tuple[str, ...],
    agent: str,
    live_tools: tuple[str, ...],
    recorded_model: bool,
    output: str | None,
    endpoint: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run recorded user turns against today's agent, and compare the scores.

    Tools answer from the recording. The exit code is 1 if a run got worse, or no longer does its job.
    """
    comparisons: list[Comparison] = []
    with ExitStack() as stack, staged(agent, options) as stage:
        _check_live_tools(live_tools, stage.agent)
        destinations = span_destinations(stack, output, endpoint, files) or default_destination(
            stack, stage.scoring.settings
        )
        inputs = Inputs(files)
        for runs in inputs.sessions(stage.scoring):
            if obstacle := _obstacle(runs):
                inputs.report(
                    f"session {runs[0].session_id or runs[0].trace_id} cannot be replayed: {obstacle}"
                )
            else:
                playback = Playback(runs, live_tools, recorded_model=recorded_model)
                with playback.wired_in():
                    comparisons += asyncio.run(_replay_session(runs, stage, playback, destinations))
        if not comparisons:
            raise BadInput("There is no run to replay.")
    for comparison in comparisons:
        print_json(comparison.as_json()) if as_json else out().print(comparison)
    worse = sum(bool(each.regressions) for each in comparisons)
    better = sum(each.is_mended for each in comparisons)
    diverged = sum(bool(each.divergences) for each in comparisons)
    note(f"{counted(len(comparisons), 'run')} replayed: {worse} worse, {better} mended, {diverged} diverged.")
    sys.exit(2 if inputs.problems else 1 if worse else 0)


def _check_live_tools(names: tuple[str, ...], agent: Any) -> None:
    known: set[str] = set()
    for part in everything_under(agent):
        named = tool_names(part)
        if hasattr(part, "graph") or len(named) < len(getattr(part, "tools", ())):
            return  # A toolset's tools, and a graph's tool nodes, are not known before they run.
        known.update(named)
    for name in names:
        if name not in known:
            raise BadInput(not_one_of("--live-tool", name, known))


def _obstacle(runs: list[Run]) -> str | None:
    if not any(run.user_message for run in runs):
        return "it has no user message. Record it with capture_content=True."
    return "a user message was cut or held a file." if any(CUT in run.user_message for run in runs) else None


async def _replay_session(
    runs: list[Run], stage: Stage, playback: Playback, destinations: list[Send]
) -> list[Comparison]:
    comparisons = []
    async with Conversation(stage.scored, stage.agent, runs[0].session_id, runs[0].state) as conversation:
        for at, before in enumerate(runs):
            if not before.user_message:
                note(
                    f"Turn {at + 1} of session {before.session_id} has no text from the user, so "
                    "it is left out."
                )
                continue
            playback.start_turn(before)
            earlier = conversation.runs
            turn = await conversation.say(
                before.user_message, outside_changes(runs[at - 1], before) if at else None
            )
            undone = left_undone(before, turn.run, earlier, stage.scoring.settings) if turn.run else []
            comparisons.append(Comparison(before, turn.run, at + 1, playback.divergences, turn.error, undone))
            for send in destinations:
                send(linked_to(before, turn.spans))
    return comparisons
