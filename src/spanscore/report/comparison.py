"""A replayed run beside its original."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import Group

from spanscore.jsonlike import dumps
from spanscore.report.terminal import STYLES, number, plain, table
from spanscore.run import Run
from spanscore.score import CUSTOM, Label, Score


def trajectory(run: Run | None) -> list[str]:
    calls = [step for step in run.steps if step.kind == "tool"] if run else []
    return [f"{step.name}({dumps(step.args, sort_keys=True)[1:-1]})" for step in calls]


@dataclass
class Comparison:
    before: Run
    after: Run | None
    turn: int
    divergences: list[str]
    error: str | None = None
    undone: Sequence[str] = ()  # What the original did, and the replay does not.

    @property
    def scores(self) -> dict[str, tuple[Score | None, Score | None]]:
        old, new = self.before.root.scores, self.after.root.scores if self.after else {}
        return {name: (old.get(name), new.get(name)) for name in sorted(old.keys() | new.keys())}

    @property
    def regressions(self) -> list[str]:
        found = (
            [f"The agent raised {self.error}"]
            if self.error and self.before.root.record.stopped != "error"
            else []
        )
        for name, (old, new) in self.scores.items():
            if new is not None and new.label == "fail" and (old is None or old.label != "fail"):
                found.append(f"{name} now fails: {new.reason}")
        found += self.undone
        if not found and self.before.verdict != "unscored" and self._verdict == "unscored":
            found.append("The run was scored before, and now it is unscored.")
        if not found and self.before.verdict != "fail" and self._verdict == "fail":
            found.append("The run now fails.")
        return found

    @property
    def _verdict(self) -> Label:
        return (self.after and self.after.verdict) or "unscored"

    @property
    def is_mended(self) -> bool:
        """A custom score that failed is not mended by leaving its scorer out."""
        left_out = [old for old, new in self.scores.values() if old is not None and new is None]
        return (
            self.before.verdict == "fail"
            and self._verdict == "pass"
            and not self.regressions
            and not any(old.label == "fail" and old.scorer.startswith(CUSTOM) for old in left_out)
        )

    @property
    def trajectory_diff(self) -> list[str]:
        old, new = trajectory(self.before), trajectory(self.after)
        lines = []
        for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
            None, old, new, False
        ).get_opcodes():
            lines += [f"{' ' if change == 'equal' else '-'} {call}" for call in old[old_start:old_end]]
            lines += [f"+ {call}" for call in new[new_start:new_end] if change != "equal"]
        return lines

    def as_json(self) -> dict[str, Any]:
        def side(score: Score | None) -> dict[str, Any] | None:
            return (
                None
                if score is None
                else {"score": score.score, "label": score.label, "reason": score.reason}
            )

        return {
            "session_id": self.before.session_id,
            "turn": self.turn,
            "trace_id": {
                "before": self.before.trace_id,
                "after": self.after.trace_id if self.after else None,
            },
            "verdict": {"before": self.before.verdict, "after": self.after.verdict if self.after else None},
            "scores": {
                name: {"before": side(old), "after": side(new)} for name, (old, new) in self.scores.items()
            },
            "trajectory": self.trajectory_diff,
            "divergences": self.divergences,
            "regressions": self.regressions,
        }

    def __rich__(self) -> Group:
        shown = table("score", "before", "after")
        for name, pair in self.scores.items():
            cells = (
                "-"
                if each is None
                else plain(f"{number(each.scale, each.score)} {each.label}", STYLES[each.label])
                for each in pair
            )
            shown.add_row(plain(name), *cells)
        styles = {"-": "red", "+": "green", " ": "dim"}
        return Group(
            plain(f"{self.before.session_id or 'session'}, turn {self.turn}", "bold"),
            shown,
            *(plain(line[:300], styles[line[0]]) for line in self.trajectory_diff),
            *(plain(f"divergence: {each}", "yellow") for each in self.divergences),
            *(plain(f"regression: {each}", "bold red") for each in self.regressions),
            "",
        )
