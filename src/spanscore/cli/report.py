"""`spanscore report`"""

from __future__ import annotations

import sys
from typing import Any

import click

from spanscore.cli.agents import instructions_option, load_agents
from spanscore.cli.common import (
    BadInput,
    files_argument,
    json_option,
    load_scoring,
    note,
    print_json,
    scoring_options,
)
from spanscore.cli.inputs import Inputs
from spanscore.cli.outputs import atomic_file
from spanscore.report.html import Report
from spanscore.report.terminal import counted


@click.command()
@files_argument
@click.option("-o", "--output", default="report.html", show_default=True, metavar="FILE")
@json_option
@instructions_option
@scoring_options
def report(files: tuple[str, ...], output: str, as_json: bool, agent: str | None, **options: Any) -> None:
    """Write one self-contained HTML page about recorded runs. The page holds their content."""
    inputs, scoring, page = Inputs(files, load_agents(agent)), load_scoring(**options), Report()
    with atomic_file(output, files) as file:
        for runs in inputs.sessions(scoring):
            page.add_session(runs)
        if not page.summary.sessions:
            raise BadInput("There is no run to report on.")
        file.write(page.render())
    if as_json:
        print_json({"file": output} | page.summary.as_json())
    note(f"Wrote {counted(page.summary.verdicts.total(), 'run')} to {output}.")
    sys.exit(2 if inputs.problems else 0)
