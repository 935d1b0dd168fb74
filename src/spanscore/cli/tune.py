"""`spanscore tune`"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import tomlkit

from spanscore.cli.agents import instructions_option, load_agents
from spanscore.cli.common import (
    BadInput,
    json_option,
    load_scoring,
    note,
    out,
    print_json,
    progress_console,
    scoring_options,
)
from spanscore.cli.inputs import Inputs
from spanscore.cli.outputs import atomic_file
from spanscore.config import ConfigError, settings_file
from spanscore.formats.marks import Mark, is_marks_file, read_marks
from spanscore.report.terminal import counted, plain
from spanscore.sources.fields import MALFORMED, describe
from spanscore.tuning.trials import Proposal, Trials

_COMMONEST = 10
_EXAMPLES = 5


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="RECORDINGS... [MARKS]")
@click.option("-o", "--output", metavar="FILE", help="Write today's settings with the proposed ones here.")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@json_option
@instructions_option
@scoring_options
def tune(
    files: tuple[str, ...], output: str | None, force: bool, as_json: bool, agent: str | None, **options: Any
) -> None:
    """Propose the narrowest settings that stop the alarms marked wrong, and keep those marked right.

    MARKS is a file that the report's page has downloaded. Without it, the commonest alarms are listed.
    """
    mark_files = list(filter(is_marks_file, files))
    if len(mark_files) == len(files):
        raise BadInput("Give the recordings that the report was made from, and then the marks.")
    if output and not mark_files:
        raise BadInput("Without marks nothing is proposed, so there is nothing to write.")
    if output and Path(output).exists() and not force:
        raise BadInput(f"{output} exists. Give --force to replace it.")
    try:
        marks = {key: mark for file in mark_files for key, mark in read_marks(file).items()}
    except ConfigError as error:
        raise BadInput(str(error)) from None
    trials = Trials(load_scoring(**options))
    inputs = _read([file for file in files if file not in mark_files], agent, trials)
    with progress_console().status("Trying settings"):
        proposals = trials.propose(marks)
        commonest = [] if mark_files else trials.commonest(_COMMONEST)
    if mark_files:
        _print_proposals(trials, proposals, marks, as_json)
    else:
        _print_commonest(trials, commonest, as_json)
    if output and inputs.problems:
        raise BadInput(f"{output} was not written, since some input could not be read.")
    if output:
        _write(output, settings_file(options["config"]), proposals, files)
    sys.exit(2 if inputs.problems else 0)


def _read(files: Sequence[str], agent: str | None, trials: Trials) -> Inputs:
    inputs = Inputs(files, load_agents(agent))
    for recording in inputs.recordings():
        try:
            for runs in filter(None, recording.read(inputs.agents)):
                trials.add_session(runs)
        except MALFORMED as error:
            inputs.report(f"{recording.place}: {describe(error)}")
    if not trials.sessions:
        raise BadInput("There is no run to tune on.")
    return inputs


def _print_proposals(
    trials: Trials, proposals: Sequence[Proposal], marks: Mapping[str, Mark], as_json: bool
) -> None:
    wrong = [key for key in trials.raised if marks.get(key) == "wrong"]
    left = [key for key in wrong if not any(key in each.silenced for each in proposals)]
    if unknown := len(marks.keys() - trials.raised.keys()):
        note(f"{counted(unknown, 'mark')} found no alarm. The settings or the recordings have changed.")
    if as_json:
        settings = [
            {"setting": str(each.remedy), "silences": _listed(trials, each.silenced, marks)}
            for each in proposals
        ]
        print_json({"proposals": settings, "left": _listed(trials, left, marks)})
        return
    console, kept = out(), sum(marks.get(key) == "right" for key in trials.raised)
    stopped = f"{len(wrong) - len(left):,} of {counted(len(wrong), 'wrong alarm')}"
    console.print(f"These settings stop {stopped}, and keep {counted(kept, 'right one')}.")
    for each in proposals:
        alarms = _listed(trials, each.silenced, marks)
        unmarked = sum(alarm["mark"] is None for alarm in alarms)
        console.print(plain(""), plain(each.remedy, "bold"), sep="\n", soft_wrap=True)
        console.print(f"  silences {len(alarms) - unmarked:,} marked wrong and {unmarked:,} not marked")
        _print_alarms(alarms)
    if left:
        console.print(
            plain(""), plain("No setting stops these without harm to another alarm", "bold"), sep="\n"
        )
        _print_alarms(_listed(trials, left, marks))


def _listed(
    trials: Trials, keys: frozenset[str] | Sequence[str], marks: Mapping[str, Mark]
) -> list[dict[str, Any]]:
    """Those without a mark come first, since nobody has judged them."""
    alarms = [
        {"id": key, "run": each.where, "alarm": each.what, "mark": marks.get(key)}
        for key, each in trials.raised.items()
        if key in keys
    ]
    return sorted(alarms, key=lambda alarm: alarm["mark"] is not None)


def _print_alarms(alarms: Sequence[dict[str, Any]]) -> None:
    lines = [
        f"{each['run']}: {each['alarm']} ({each['mark'] or 'not marked'})" for each in alarms[:_EXAMPLES]
    ]
    lines += [f"and {len(alarms) - _EXAMPLES:,} more, which --json lists"] * (len(alarms) > _EXAMPLES)
    out().print(*(plain(f"  {line}", "dim") for line in lines), sep="\n")


def _print_commonest(
    trials: Trials, groups: Sequence[tuple[list[str], Proposal | None]], as_json: bool
) -> None:
    for keys, proposal in groups:
        first, silenced = trials.raised[keys[0]], len(proposal.silenced) if proposal else 0
        setting, example = proposal and str(proposal.remedy), f"{first.where}: {first.what}"
        if as_json:
            row = {"alarms": len(keys), "cause": first.cause, "example": example}
            print_json(row | {"setting": setting, "silences": silenced})
            continue
        remedy = f"{setting}  # silences {silenced:,}" if setting else "No setting stops them."
        title = plain(f"{counted(len(keys), 'alarm')} at {first.cause}", "bold")
        out().print(title, plain(f"  {example}", "dim"), plain(f"  {remedy}"), "", sep="\n", soft_wrap=True)
    advice = "An alarm may well be right. Mark some in `spanscore report`, and give the marks here."
    note(advice if groups else "No run has an alarm.")


def _write(output: str, current: Path | None, proposals: Sequence[Proposal], inputs: Sequence[str]) -> None:
    """Comments and the order of today's settings are kept."""
    document = tomlkit.parse(current.read_text(encoding="utf-8-sig") if current else "version = 1\n")
    for each in proposals:
        each.remedy.add_to(document)
    with atomic_file(output, inputs) as file:
        file.write(tomlkit.dumps(document).encode(errors="replace"))
    note(f"Wrote {output}, with {counted(len(proposals), 'new setting')}.")
