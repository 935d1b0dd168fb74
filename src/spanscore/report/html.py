"""One self-contained HTML page. Its data is JSON, which the page's script shows only as text."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from spanscore.causes import Cause, causes_of, step_title
from spanscore.drift.detector import MIN_BASELINE
from spanscore.drift.history import History, Reference, find_change
from spanscore.jsonlike import dumps
from spanscore.report.conversation import Conversation
from spanscore.report.summary import Summary
from spanscore.run import Run
from spanscore.traits import whole

_SCRIPTS = ("dom.js", "address.js", "overview.js", "marks.js", "conversation.js", "runs.js")
_MAX_PREVIEW = 120
_BASELINE_SHARE = 0.3


class Report:
    def __init__(self) -> None:
        self.summary = Summary(keep_worst=0)
        self._history = History()
        self._runs: list[dict[str, Any]] = []
        self._sessions: list[dict[str, Any]] = []
        self._names = Counter[str]()
        self._pool: dict[str, int] = {}
        self._causes: dict[Cause, int] = {}
        self._places: dict[str, int] = {}
        self._scored = Counter[tuple[int, str]]()

    def add_session(self, runs: Sequence[Run]) -> None:
        number = len(self._sessions)
        name = runs[0].session_id or runs[0].trace_id or f"#{number + 1}"
        self._names[name] += 1
        name += f" ({self._names[name]})" if self._names[name] > 1 else ""
        conversation = Conversation(runs, self._pool)
        # A string, so that the page parses a session only when it is opened or searched.
        self._sessions.append(
            {"name": name, "alarms": conversation.alarm_ids, "turns": dumps(conversation.turns)}
        )
        for turn, run in enumerate(runs, 1):
            self._runs.append(
                {
                    "session": number,
                    "turn": turn,
                    "trace": run.trace_id,
                    "time": run.root.record.time_ns and run.root.record.time_ns // 1_000_000,
                    "verdict": run.verdict or "unscored",
                    "message": run.user_message[:_MAX_PREVIEW],
                    "traits": [run.root.facts[key] for key in ("model", "release") if key in run.root.facts],
                    "labels": {name: score.label for name, score in run.root.scores.items()},
                    "causes": [self._causes.setdefault(cause, len(self._causes)) for cause in causes_of(run)],
                    "failed": self._count_places(run),
                }
            )
        self.summary.add_session(runs)
        self._history.add_session(whole(runs), name)

    def _count_places(self, run: Run) -> list[tuple[int, str]]:
        """A run counts once for each step and score. Returns those that failed."""
        own = [
            (
                (self._places.setdefault(step_title(step, safe=True), len(self._places)), score.name),
                score.label,
            )
            for step in run.steps
            for score in step.scores.values()
            if score.label != "unscored" and not score.inherited
        ]
        self._scored.update({key for key, _ in own})
        return sorted({key for key, label in own if label == "fail"})

    def _drift(self) -> list[dict[str, Any]]:
        """With no other baseline, the first part of each series stands as one for the rest."""
        marks = []
        for series, points in self._history.series().items():
            split = max(int(len(points) * _BASELINE_SHARE), MIN_BASELINE)
            change = (
                find_change(series, Reference.of(points[:split]), points[split:]) if points[split:] else None
            )
            if change and change.since:
                suspects = [
                    {**each.trait._asdict(), "rates": each.rates(), "examples": each.examples}
                    for each in change.suspects
                ]
                levels = {"before": change.before, "now": change.now, "suspects": suspects}
                marks.append(
                    {"agent": series.agent, "name": series.name, "session": change.since.order, **levels}
                )
        return marks

    def render(self) -> bytes:
        names = sorted(self.summary.scores)
        data = {
            "runs": sorted(self._runs, key=lambda run: run["time"] or 0),
            "sessions": self._sessions,
            "pool": list(self._pool),
            "names": names,
            "causes": [cause._asdict() for cause in self._causes],
            "places": [
                {"title": title, "scored": {name: self._scored[at, name] for name in names}}
                for title, at in self._places.items()
            ],
            "drift": self._drift(),
            "routing": self.summary.as_json()["routing"],
        }
        template, style, *scripts = (
            files(__package__).joinpath("page", name).read_text(encoding="utf-8")
            for name in ("page.html", "page.css", *_SCRIPTS)
        )
        script = "".join(scripts)
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        page = template.replace("$STYLE", style).replace("$DIGEST", digest).replace("$SCRIPT", script)
        return page.replace("$DATA", json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")).encode()
