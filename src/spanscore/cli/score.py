"""`spanscore score`"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import click

from spanscore.cli.agents import instructions_option, load_agents
from spanscore.cli.annotating import Annotator, annotations_in
from spanscore.cli.common import (
    BadInput,
    files_argument,
    json_option,
    load_scoring,
    note,
    out,
    scoring_options,
)
from spanscore.cli.grouping import by_option, note_no_groups
from spanscore.cli.inputs import Inputs, note_live_scores, score_recording
from spanscore.cli.outputs import span_destinations
from spanscore.cli.workers import Processes, RayCluster, in_order
from spanscore.config import Settings
from spanscore.engine.scoring import Scoring
from spanscore.otel.rescored import privacy_for, readable, with_scores
from spanscore.report.groups import Groups
from spanscore.report.rows import rows_of
from spanscore.report.summary import Summary
from spanscore.report.terminal import summary_view
from spanscore.sinks.views.annotation import Annotation
from spanscore.sources.files.adk_events import Agents
from spanscore.sources.files.reading import Recording
from spanscore.sources.otlp.span import Span


class Scored(NamedTuple):
    summary: Summary
    groups: Groups
    lines: str
    spans: list[Span]
    annotations: list[Annotation]
    problem: str | None


@dataclass(frozen=True)
class Work:
    """Scoring one recording, in a form that can be sent to a worker."""

    settings: str
    scorers: tuple[str, ...]
    expected_route: str | None
    agent: str | None
    by: str | None
    worst: int
    wants_rows: bool
    wants_spans: bool

    def __call__(self, recording: Recording) -> Scored:
        return self.using(*_loaded(self), recording)

    def using(self, scoring: Scoring, agents: Agents | None, recording: Recording) -> Scored:
        sessions, problem = score_recording(recording, scoring, agents)
        summary, runs = Summary(self.worst), [run for runs in sessions for run in runs]
        groups = Groups()
        for session in sessions:
            summary.add_session(session)
            if self.by:
                groups.add_session(session, self.by)
        lines = (
            "".join(json.dumps(row) + "\n" for run in runs for row in rows_of(run, self.by))
            if self.wants_rows
            else ""
        )
        privacy = privacy_for(recording.spans, scoring.settings)
        spans = with_scores(recording.spans, runs, privacy) if self.wants_spans else []
        annotations = annotations_in(runs, privacy) if scoring.settings.annotate else []
        return Scored(summary, groups, lines, spans, annotations, problem)


@cache
def _loaded(work: Work) -> tuple[Scoring, Agents | None]:
    """Once a worker, so that a model is loaded once."""
    settings = Settings.model_validate_json(work.settings)
    return load_scoring(settings, work.scorers, work.expected_route), load_agents(work.agent)


@click.command()
@files_argument
@json_option
@click.option(
    "--worst", default=10, type=click.IntRange(0), show_default=True, help="How many failing steps to list."
)
@click.option("-o", "--output", metavar="FILE", help="Write the scored spans here, as OTLP JSON Lines.")
@click.option("--endpoint", metavar="URL", help="Send the scored spans to this OTLP endpoint.")
@click.option(
    "--jobs", type=click.IntRange(1), default=1, show_default=True, help="Score in this many processes."
)
@click.option("--ray", metavar="ADDRESS", help="Score on this Ray cluster.")
@by_option
@instructions_option
@scoring_options
def score(
    files: tuple[str, ...],
    as_json: bool,
    worst: int,
    output: str | None,
    endpoint: str | None,
    jobs: int,
    ray: str | None,
    by: str | None,
    agent: str | None,
    **options: Any,
) -> None:
    """Score recorded runs.

    FILE is a recording in any supported format, a folder of them, or - for standard input.
    The exit code is 0 whatever the scores are, and 2 if some input could not be read or some score written.
    """
    if ray and jobs > 1:
        raise BadInput("Give either --jobs or --ray.")
    scoring, inputs, summary = load_scoring(**options), Inputs(files, load_agents(agent)), Summary(worst)
    # Each process has a judge of its own, so they share out the budget.
    shared = scoring.settings.model_copy(
        update={"judge_calls_per_minute": max(scoring.settings.judge_calls_per_minute // jobs, 1)}
    )
    work = Work(
        shared.model_dump_json(),
        options["scorers"],
        options["expected_route"],
        agent,
        by,
        worst,
        as_json,
        bool(output or endpoint),
    )
    stdout, annotator, groups = sys.stdout, Annotator(scoring.settings), Groups()
    # Ray and custom scorers may print, and that must not get among the rows.
    with ExitStack() as stack, redirect_stdout(sys.stderr):
        destinations = span_destinations(stack, output, endpoint, files)
        for scored in _all_scored(inputs, work, scoring, jobs, ray):
            summary.merge(scored.summary)
            groups.merge(scored.groups)
            stdout.write(scored.lines)
            if scored.problem:
                inputs.report(scored.problem)
            for send in destinations:
                send(list(map(readable, scored.spans)))
            annotator.add(scored.annotations)
        if inputs.problems and not summary.sessions:
            sys.exit(2)
    is_annotated = annotator.finish()
    note_live_scores(summary)
    if not summary.sessions:
        note("The input has no agent, model or tool steps.")
    elif not as_json:
        out().print(*summary_view(summary), *([groups.view(by)] if by and groups.counts else []))
    note_no_groups(by, groups.counts)
    sys.exit(2 if inputs.problems or not is_annotated else 0)


def _all_scored(inputs: Inputs, work: Work, scoring: Scoring, jobs: int, ray: str | None) -> Iterator[Scored]:
    if not ray and jobs == 1:
        return (work.using(scoring, inputs.agents, recording) for recording in inputs.recordings())
    return in_order(RayCluster(work, ray) if ray else Processes(work, jobs), inputs.recordings())
