"""`spanscore demo`"""

from __future__ import annotations

import asyncio
from contextlib import ExitStack

import click

from spanscore.cli.common import BadInput, json_option, model_option, note, out, print_json
from spanscore.cli.outputs import span_destinations
from spanscore.config import ConfigError
from spanscore.report.rows import rows_of
from spanscore.report.terminal import plain, run_tree

_TITLES = {"berlin": "The Berlin run: every tool returns ok", "berlin-repaired": "Its repaired twin"}


@click.command()
@json_option
@click.option("-o", "--output", metavar="FILE", help="Also write both runs here, as a recording.")
@model_option
def demo(as_json: bool, output: str | None, model: str | None) -> None:
    """Score an agent that books a restaurant that does not exist, and its repaired twin."""
    note("The model is scripted, so no key is needed. ADK, the spans and the scores are real.")
    from spanscore.adk.conversing import converse, quietly
    from spanscore.demo import REQUEST, scripted_concierge
    from spanscore.testing import ScoredSpans

    try:
        with (
            ExitStack() as stack,
            quietly(),
            ScoredSpans(capture_content=True, model=model) as scored,
        ):
            destinations = span_destinations(stack, output, None, [])
            for session_id in _TITLES:
                asyncio.run(
                    converse(
                        scripted_concierge(repaired=session_id != "berlin"), [REQUEST], session_id=session_id
                    )
                )
            runs = scored.runs
            for send in destinations:
                send(scored.spans)
    except ConfigError as error:
        raise BadInput(str(error)) from None
    for run in runs:
        if as_json:
            for row in rows_of(run):
                print_json(row)
        else:
            out().print(
                "",
                plain(_TITLES[run.session_id or ""], "bold underline"),
                plain(f"User: {REQUEST}"),
                run_tree(run),
                sep="\n",
            )
