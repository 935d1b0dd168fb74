"""`spanscore drift`"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import click

from spanscore.cli.common import BadInput, json_option, load_scoring, note, out, print_json, scoring_options
from spanscore.cli.grouping import by_option, note_no_groups, refuse_findings
from spanscore.cli.inputs import Inputs
from spanscore.cli.outputs import atomic_file
from spanscore.config import ConfigError
from spanscore.drift.baselines import baselines_to_json, is_baseline_file, read_baselines
from spanscore.drift.detector import MIN_BASELINE
from spanscore.drift.history import Change, History, Reference, find_changes
from spanscore.drift.series import Series
from spanscore.engine.scoring import Scoring
from spanscore.report.rows import iso_time
from spanscore.report.terminal import NOTHING_STANDS_OUT, plain, table
from spanscore.traits import split, whole

# By the value of --by. Under None are all sessions.
References = dict[str | None, dict[Series, Reference]]
Histories = dict[str | None, History]


@click.command()
@click.argument("files", nargs=-1, metavar="NEW...")
@click.option(
    "--baseline",
    "old",
    multiple=True,
    required=True,
    metavar="OLD",
    help="Recordings of a good period, or a saved baseline.",
)
@click.option(
    "--save-baseline", metavar="FILE", help="Save OLD as a baseline, for the drift_baseline setting."
)
@by_option
@json_option
@scoring_options
def drift(
    files: tuple[str, ...],
    old: tuple[str, ...],
    save_baseline: str | None,
    by: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Say whether the scores in NEW are worse than the baseline's, from when, and with what.

    The exit code is 1 on drift, and 2 if there is too little data to tell.
    """
    if not files and not save_baseline:
        raise click.UsageError("Give the NEW recordings, or --save-baseline.")
    refuse_findings(by)
    scoring = load_scoring(**options)
    references, problems = _references(old, scoring, by)
    if save_baseline:
        enough = {
            series: each for series, each in references[None].items() if each.baseline.size >= MIN_BASELINE
        }
        if problems or not enough:
            raise BadInput(
                "No baseline was saved: "
                + ("some input could not be read." if problems else f"no score has {MIN_BASELINE} sessions.")
            )
        with atomic_file(save_baseline, [*old, *files]) as file:
            file.write(baselines_to_json(enough))
        note(f"Saved {len(enough)} baselines to {save_baseline}.")
        if not files:
            return
    histories, new_problems = _histories(files, scoring, by)
    changes = [(None, each) for each in find_changes(references[None], histories[None])]
    groups = _by_group(references, histories)
    note_no_groups(by, filter(None, histories))
    if as_json:
        for value, change in [*changes, *groups]:
            print_json(_as_json(change) | ({"by": None if value is None else {by: value}} if by else {}))
    elif changes:
        _print([*changes, *groups], by)
    statuses = {change.status for _, change in [*changes, *groups]}
    if not statuses & {"drift", "steady"}:
        note(f"Too little data to tell: each side needs {MIN_BASELINE} scored sessions of one agent.")
    sys.exit(
        2 if problems or new_problems else 1 if "drift" in statuses else 0 if "steady" in statuses else 2
    )


def _references(old: tuple[str, ...], scoring: Scoring, by: str | None) -> tuple[References, int]:
    if len(old) == 1 and is_baseline_file(old[0]):
        try:
            return {None: read_baselines(old[0])}, 0
        except ConfigError as error:
            raise BadInput(str(error)) from None
    histories, problems = _histories(old, scoring, by)
    return {value: history.references() for value, history in histories.items()}, problems


def _histories(files: tuple[str, ...], scoring: Scoring, by: str | None) -> tuple[Histories, int]:
    inputs = Inputs(files)
    histories: Histories = defaultdict(History, {None: History()})
    for runs in inputs.sessions(scoring):
        histories[None].add_session(whole(runs))
        for value, parts in split(runs, by).items() if by else ():
            histories[value].add_session(parts)
    return histories, inputs.problems


def _by_group(references: References, histories: Histories) -> list[tuple[str, Change]]:
    """A group with too few sessions of its own in the baseline, such as a new model, is held to the whole."""
    changes = []
    for value in sorted(filter(None, histories)):
        own = references.get(value, {})
        enough = {series: each for series, each in own.items() if each.baseline.size >= MIN_BASELINE}
        changes += [
            (value, each) for each in find_changes(references[None] | enough, histories[value]) if each.count
        ]
    return changes


def _as_json(change: Change) -> dict[str, Any]:
    since = change.since
    start = since and {
        "session_id": since.session_id,
        "time": iso_time(since.time_ns),
        "position": change.position,
    }
    return change.series._asdict() | {
        "status": change.status,
        "baseline": change.before,
        "now": change.now,
        "baseline_sessions": change.baseline_count,
        "sessions": change.count,
        "since": start,
        "came_with": [each.as_json() for each in change.suspects],
    }


def _print(changes: Sequence[tuple[str | None, Change]], by: str | None) -> None:
    shown = table(*([by] if by else []), "agent", "score", "status", "baseline", "now", "since")
    for value, change in changes:
        since = change.since
        shown.add_row(
            *([plain(value or "(all)")] if by else []),
            plain(change.series.agent),
            plain(change.series.name),
            plain(change.status, {"drift": "bold red", "steady": "green"}.get(change.status, "yellow")),
            _level(change.before, change.baseline_count),
            _level(change.now, change.count - (change.position - 1 if change.position else 0)),
            plain(
                f"{iso_time(since.time_ns) or ''} session {change.position} ({since.session_id})".strip()
                if since
                else ""
            ),
        )
    out().print(shown, "Built-in scores are shown as the share that passes, and each session counts once.")
    for change in (each for value, each in changes if value is None and each.status == "drift"):
        out().print(
            plain(""),
            plain(f"What the drift in {change.series.name} of {change.series.agent} came with", "bold"),
            sep="\n",
        )
        lines = [
            f'{each.trait.field} "{each.trait.value}": {each.rates()}.'
            + f" See {', '.join(each.examples)}." * bool(each.examples)
            for each in change.suspects
        ]
        out().print(*(plain(f"  {line}") for line in lines or [NOTHING_STANDS_OUT]), sep="\n", soft_wrap=True)


def _level(mean: float | None, count: int) -> str:
    return "-" if mean is None else f"{mean:.1%} of {count:,}"
