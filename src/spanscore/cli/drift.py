"""`spanscore drift`"""

from __future__ import annotations

import sys
from typing import Any

import click

from spanscore.cli.common import BadInput, json_option, load_scoring, note, out, print_json, scoring_options
from spanscore.cli.inputs import Inputs
from spanscore.cli.outputs import atomic_file
from spanscore.config import ConfigError
from spanscore.drift.baselines import baselines_to_json, is_baseline_file, read_baselines
from spanscore.drift.detector import MIN_BASELINE, Baseline
from spanscore.drift.history import Change, History, compare
from spanscore.drift.series import Series
from spanscore.engine.scoring import Scoring
from spanscore.report.rows import iso_time
from spanscore.report.terminal import plain, table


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
@json_option
@scoring_options
def drift(
    files: tuple[str, ...], old: tuple[str, ...], save_baseline: str | None, as_json: bool, **options: Any
) -> None:
    """Say whether the scores in NEW are worse than the baseline's, and from when.

    The exit code is 1 on drift, and 2 if there is too little data to tell.
    """
    if not files and not save_baseline:
        raise click.UsageError("Give the NEW recordings, or --save-baseline.")
    scoring = load_scoring(**options)
    baselines, problems = _baselines(old, scoring)
    if save_baseline:
        enough = {series: each for series, each in baselines.items() if each.size >= MIN_BASELINE}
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
    history, new_problems = _history(files, scoring)
    changes = compare(baselines, history)
    _print(changes, as_json)
    statuses = {change.status for change in changes}
    if not statuses & {"drift", "steady"}:
        note(f"Too little data to tell: each side needs {MIN_BASELINE} scored sessions of one agent.")
    sys.exit(
        2 if problems or new_problems else 1 if "drift" in statuses else 0 if "steady" in statuses else 2
    )


def _baselines(old: tuple[str, ...], scoring: Scoring) -> tuple[dict[Series, Baseline], int]:
    if len(old) == 1 and is_baseline_file(old[0]):
        try:
            return read_baselines(old[0]), 0
        except ConfigError as error:
            raise BadInput(str(error)) from None
    history, problems = _history(old, scoring)
    return history.baselines(), problems


def _history(files: tuple[str, ...], scoring: Scoring) -> tuple[History, int]:
    inputs, history = Inputs(files), History()
    for runs in inputs.sessions(scoring):
        history.add_session(runs)
    return history, inputs.problems


def _print(changes: list[Change], as_json: bool) -> None:
    shown = table("agent", "score", "status", "baseline", "now", "since")
    for change in changes:
        since = change.since
        if as_json:
            start = since and {
                "session_id": since.session_id,
                "time": iso_time(since.time_ns),
                "position": change.position,
            }
            print_json(
                change.series._asdict()
                | {
                    "status": change.status,
                    "baseline": change.before,
                    "now": change.now,
                    "baseline_sessions": change.baseline_count,
                    "sessions": change.count,
                    "since": start,
                }
            )
            continue
        shown.add_row(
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
    if changes and not as_json:
        out().print(
            shown, "Built-in scores are shown as the share that passes, and each session counts once."
        )


def _level(mean: float | None, count: int) -> str:
    return "-" if mean is None else f"{mean:.1%} of {count:,}"
