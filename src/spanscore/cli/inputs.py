"""Reading and scoring the files that a command was given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.progress import Progress

from spanscore.cli.common import note, progress_console
from spanscore.engine.scoring import Scoring, score_session
from spanscore.report.summary import Summary
from spanscore.report.terminal import counted
from spanscore.run import Run
from spanscore.sources.fields import MALFORMED, describe
from spanscore.sources.files.adk_events import Agents
from spanscore.sources.files.reading import Reader, Recording


class Inputs:
    """A problem is reported when it is met, does not stop the rest, and makes the exit code 2."""

    def __init__(self, files: Sequence[str], agents: Agents | None = None) -> None:
        self.agents = agents
        self._files = files
        self.problems = 0

    def recordings(self) -> Iterator[Recording]:
        console = progress_console()
        with Progress(
            console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task("Reading", total=1)
            reader = Reader(
                self.report, lambda stage, share: bar.update(task, description=stage, completed=share)
            )
            yield from reader.recordings(self._files)

    def sessions(self, scoring: Scoring) -> Iterator[list[Run]]:
        for recording in self.recordings():
            sessions, problem = score_recording(recording, scoring, self.agents)
            if problem:
                self.report(problem)
            yield from sessions

    def report(self, problem: str) -> None:
        self.problems += 1
        note(f"error: {problem}")


def score_recording(
    recording: Recording, scoring: Scoring, agents: Agents | None
) -> tuple[list[list[Run]], str | None]:
    """Its scored sessions, or what is wrong with it."""
    try:
        sessions = [score_session(runs, scoring) for runs in recording.read(agents) if runs]
    except MALFORMED as error:
        return [], f"{recording.place}: {describe(error)}"
    attributes = recording.attributes()
    for run in (run for runs in sessions for run in runs):
        run.attributes = attributes.get(run.trace_id, {})
    return sessions, None


def note_live_scores(summary: Summary) -> None:
    if summary.scored_live:
        note(
            f"{counted(summary.scored_live, 'run')} had scores but no recording, so the live scores are "
            "shown. To score runs again or replay them, record with capture_content=True."
        )
    if summary.changed_verdicts:
        note(
            f"{counted(summary.changed_verdicts, 'run')} had another verdict when recorded. If the settings "
            "differed, give the same --config, --model and --expected-route."
        )
