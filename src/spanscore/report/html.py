"""One self-contained HTML page. Its data is JSON, which the page's script shows only as text."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from spanscore.drift.detector import MIN_BASELINE, Baseline
from spanscore.drift.history import History, find_change
from spanscore.jsonlike import dumps
from spanscore.report.causes import Cause, causes_of, step_title
from spanscore.report.summary import Summary
from spanscore.run import Run, Step
from spanscore.score import LABELS, Finding, Score
from spanscore.scorers.completion.endings import ENDINGS

_MAX_TEXT = 1500
_MAX_VALUE = 500
_BASELINE_SHARE = 0.3
# These kinds of finding point at no words, and their score's reason says more.
_TOLD_BY_REASON = {"repeat", "route", *ENDINGS}


class Report:
    def __init__(self) -> None:
        self.summary = Summary(keep_worst=0)
        self._history = History()
        self._runs: list[dict[str, Any]] = []
        self._causes: dict[Cause, int] = {}
        self._places: dict[tuple[str, str], dict[str, Counter[str]]] = {}

    def add_session(self, runs: Sequence[Run]) -> None:
        for turn, run in enumerate(runs, 1):
            self._runs.append(
                {
                    "session": run.session_id or run.trace_id or f"#{self._history.sessions + 1}",
                    "order": self._history.sessions,
                    "turn": turn,
                    "trace": run.trace_id,
                    "time": run.root.record.time_ns and run.root.record.time_ns // 1_000_000,
                    "verdict": run.verdict or "unscored",
                    "message": _cut(run.user_message, _MAX_VALUE),
                    "labels": {name: score.label for name, score in run.root.scores.items()},
                    "causes": [self._causes.setdefault(cause, len(self._causes)) for cause in causes_of(run)],
                    "places": sorted(
                        {
                            self._count(step)
                            for step in run.steps
                            if any(not each.inherited for each in step.scores.values())
                        }
                    ),
                    # A string, so that the page parses the steps of a run only when it is opened.
                    "steps": dumps(
                        [_step(step) for step in run.root.walk() if step.scores or step.kind != "llm"]
                    ),
                }
            )
        self.summary.add_session(runs)
        self._history.add_session(runs)

    def _count(self, step: Step) -> int:
        key = (
            step.agent or step.name,
            step_title(step, safe=True).rpartition(" > ")[2] if step.is_leaf else "",
        )
        counts = self._places.setdefault(key, {})
        for score in step.scores.values():
            if not score.inherited:
                counts.setdefault(score.name, Counter())[score.label] += 1
        return list(self._places).index(key)

    def _drift(self) -> list[dict[str, Any]]:
        """With no other baseline, the first part of each series stands as one for the rest."""
        marks = []
        for series, points in self._history.series().items():
            split = max(int(len(points) * _BASELINE_SHARE), MIN_BASELINE)
            if len(points) > split:
                change = find_change(
                    series, Baseline.of([point.value for point in points[:split]]), points[split:]
                )
                if change.since:
                    marks.append(
                        {
                            "agent": series.agent,
                            "name": series.name,
                            "order": change.since.order,
                            "before": change.before,
                            "now": change.now,
                        }
                    )
        return marks

    def render(self) -> bytes:
        data = {
            "runs": sorted(self._runs, key=lambda run: run["time"] or 0),
            "sessions": self.summary.sessions,
            "names": sorted(self.summary.scores),
            "causes": [cause._asdict() for cause in self._causes],
            "places": [
                {
                    "agent": agent,
                    "step": step,
                    "counts": {name: [each[label] for label in LABELS] for name, each in counts.items()},
                }
                for (agent, step), counts in self._places.items()
            ],
            "drift": self._drift(),
            "routing": self.summary.as_json()["routing"],
        }
        template, style, script = (
            files(__package__).joinpath("page", name).read_text(encoding="utf-8")
            for name in ("page.html", "page.css", "page.js")
        )
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        page = template.replace("$STYLE", style).replace("$DIGEST", digest).replace("$SCRIPT", script)
        return page.replace("$DATA", json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")).encode()


def _step(step: Step) -> dict[str, Any]:
    findings = [finding for score in step.scores.values() for finding in _listed_findings(score)]
    if step.kind == "tool":
        text = _cut(json.dumps(step.args, ensure_ascii=False), _MAX_TEXT) if step.args else ""
        quoted = [json.dumps(each.value, ensure_ascii=False)[1:-1] for each in findings]
        ranges = [(text.index(each), text.index(each) + len(each)) for each in quoted if each in text]
    else:
        ranges = [
            (each.start, each.end) for each in findings if each.start is not None and each.end is not None
        ]
        text = _cut(step.text, max([_MAX_TEXT, *(end + 100 for _, end in ranges[:10])]))
    result = step.error or step.result
    return {
        "depth": sum(1 for _ in step.record.ancestors()),
        "kind": step.kind,
        "name": "model" if step.kind == "llm" else step.name,
        "text": _pieces(text, ranges),
        "result": ""
        if result is None
        else _cut(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False), _MAX_VALUE),
        "scores": [
            [
                each.name,
                each.score,
                each.label,
                "" if each.inherited else each.reason,
                bool(_listed_findings(each)),
            ]
            for _, each in sorted(step.scores.items())
        ],
        "findings": [[each.value[:200], each.problem, each.evidence] for each in findings[:10]],
        "facts": {key: value for key, value in step.facts.items() if key != "first_failure"},
    }


def _listed_findings(score: Score) -> list[Finding]:
    return [] if score.inherited else [each for each in score.findings if each.kind not in _TOLD_BY_REASON]


def _pieces(text: str, ranges: list[tuple[int, int]]) -> list[str]:
    """Plain and highlighted stretches in turn, since JavaScript counts offsets differently."""
    pieces, position = [], 0
    for start, end in sorted(ranges):
        if position <= start < len(text):
            pieces += [text[position:start], text[start:end]]
            position = end
    return [*pieces, text[position:]] if text else []


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"
