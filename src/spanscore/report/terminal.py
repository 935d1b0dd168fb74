"""Runs and summaries for the terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text
from rich.tree import Tree

from spanscore.report.summary import Summary
from spanscore.run import Run, Step
from spanscore.score import LABELS, Scale, Score

STYLES = {"pass": "green", "fail": "bold red", "unscored": "yellow"}
NOTHING_STANDS_OUT = "Nothing stands out: no model, prompt, release, agent, tool or kind of finding."
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Text from a trace with its control characters spelled out, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def plain(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def number(scale: Scale, value: float | None) -> str:
    return "-" if value is None else f"{value:.3g}" if scale is Scale.COUNT else f"{value:.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(*headings: str, title: str | None = None) -> Table:
    result = Table(box=box.SIMPLE_HEAD, title=title, title_justify="left", title_style="bold", pad_edge=False)
    for heading in headings:
        result.add_column(plain(heading), overflow="fold")
    return result


def run_tree(run: Run) -> Tree:
    verdict = run.verdict or "unscored"
    tree = Tree(
        _step_lines(run.root, Text.assemble("  verdict ", (verdict, STYLES[verdict]))), guide_style="dim"
    )
    branches = {run.root: tree}
    for step in run.steps[1:]:
        branches[step] = branches[step.parent or run.root].add(_step_lines(step, Text()))
    return tree


def _step_lines(step: Step, suffix: Text) -> Group:
    """Scores from below share one line. Those that arose here have their reasons."""
    span = step.record.span
    title = (
        plain((span and span.name) or f"{step.kind} {step.name}", "bold" if step.scores else "dim") + suffix
    )
    scores = sorted(step.scores.values(), key=lambda score: score.name)
    lines: list[RenderableType] = [title]
    if inherited := [_result(score) for score in scores if score.inherited]:
        lines.append(Text(", ").join(inherited))
    if own := [score for score in scores if not score.inherited]:
        grid = Table.grid(Column(no_wrap=True), Column(), padding=(0, 1))
        for score in own:
            grid.add_row(_result(score), plain(score.reason, "" if score.label == "fail" else "dim"))
        lines.append(grid)
    return Group(*lines)


def _result(score: Score) -> Text:
    value = "" if score.score is None else f" {number(score.scale, score.score)}"
    return Text.assemble(plain(score.name), value, " ", (score.label, STYLES[score.label]))


def summary_view(summary: Summary) -> Iterator[RenderableType]:
    verdicts = Text(", ").join(
        Text(f"{summary.verdicts[label]:,} {label}", STYLES[label]) for label in LABELS
    )
    yield Text.assemble(
        f"{counted(summary.verdicts.total(), 'run')} in {counted(summary.sessions, 'session')}: ", verdicts
    )
    scores = table("score", *LABELS, "mean")
    for name, tally in sorted(summary.scores.items()):
        scores.add_row(
            plain(name), *(f"{tally.labels[label]:,}" for label in LABELS), number(tally.scale, tally.mean)
        )
    if summary.scores:
        yield scores
    if summary.routes:
        yield confusion_table(summary)
    if summary.worst:
        worst = table("session", "step", "score", "reason", title="Worst steps")
        for failure in summary.worst:
            result = f"{failure.name} {number(failure.scale, failure.score)}"
            worst.add_row(
                plain(failure.session_id or "-"), plain(failure.step), plain(result), plain(failure.reason)
            )
        yield worst
    for reason, count in summary.unscorable.items():
        yield plain(f"{counted(count, 'run')} unscored. {reason}", "yellow")


def confusion_table(summary: Summary) -> Table:
    chosen = sorted({target for _, target in summary.routes})
    result = table("expected \\ chosen", *chosen, title=f"Routing accuracy {summary.routing_accuracy:.0%}")
    result.min_width = 24
    for expected in sorted({expected for expected, _ in summary.routes}):
        result.add_row(plain(expected), *(str(summary.routes[expected, target]) for target in chosen))
    return result
