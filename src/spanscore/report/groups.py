"""Totals for each value of `--by`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from rich.table import Table

from spanscore.drift.rates import Rate
from spanscore.report.terminal import plain, table
from spanscore.run import Run
from spanscore.score import LABELS
from spanscore.traits import split

_MAX_ROWS = 50


class Groups:
    """For each value, its runs by verdict, and its steps by score and label."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[tuple[str | None, str]]] = defaultdict(Counter)

    def add_session(self, runs: Sequence[Run], by: str) -> None:
        for value, parts in split(runs, by).items():
            for run, steps in parts:
                own = (score for step in steps for score in step.scores.values() if not score.inherited)
                self.counts[value].update(
                    [(None, run.verdict or "unscored"), *((each.name, each.label) for each in own)]
                )

    def merge(self, other: Groups) -> None:
        for value, counts in other.counts.items():
            self.counts[value] += counts

    def view(self, by: str) -> Table:
        names = sorted({name for counts in self.counts.values() for name, _ in counts if name})
        shown = table(
            by, *LABELS, *names, title="Runs by verdict, and the share of each score's steps that fail"
        )
        rows = sorted(self.counts.items(), key=lambda row: (-row[1][None, "fail"], row[0]))
        for value, counts in rows[:_MAX_ROWS]:
            rates = (
                Rate(counts[name, "fail"], counts[name, "fail"] + counts[name, "pass"]) for name in names
            )
            shown.add_row(plain(value), *(f"{counts[None, label]:,}" for label in LABELS), *map(str, rates))
        shown.caption = f"And {len(rows) - _MAX_ROWS:,} more values." if len(rows) > _MAX_ROWS else None
        return shown
