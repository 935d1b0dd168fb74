"""spanscore's metrics. Every label has a bounded set of values."""

from __future__ import annotations

from opentelemetry import metrics
from opentelemetry.context import Context

from spanscore.otel.attributes import Attributes
from spanscore.score import LABELS, Facts, Scale, Score

_SCORE_BUCKETS = [0.1, 0.2, 0.3, 0.4, 0.499, 0.6, 0.7, 0.8, 0.9, 0.99, 1.0]
_LOOP_BUCKETS = [1.0, 2, 3, 4, 5, 8, 13, 21, 50]
_SECONDS_BUCKETS = [0.0005, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
_MAX_NAMES = 200
_MAX_TRAITS = 20
OTHER = "(other)"


class Metrics:
    def __init__(self, provider: metrics.MeterProvider | None) -> None:
        self.meter = meter = metrics.get_meter("spanscore", meter_provider=provider)
        self._names: set[str] = set()
        self._traits: dict[str, set[str]] = {}
        self._counted: set[tuple[object, ...]] = set()
        self._scores = meter.create_histogram(
            "spanscore.score", "", "Scores from 0 to 1.", explicit_bucket_boundaries_advisory=_SCORE_BUCKETS
        )
        self._loops = meter.create_histogram(
            "spanscore.loop_count",
            "{repeat}",
            "Loop counts; 1 is no repeat.",
            explicit_bucket_boundaries_advisory=_LOOP_BUCKETS,
        )
        self._seconds = meter.create_histogram(
            "spanscore.scoring.duration",
            "s",
            "Time to score a step.",
            explicit_bucket_boundaries_advisory=_SECONDS_BUCKETS,
        )
        self._labels = meter.create_counter("spanscore.evaluations", "{score}", "Scores by label.")
        self._runs = meter.create_counter("spanscore.runs", "{run}", "Scored runs by verdict.")
        self._feedback = meter.create_counter("spanscore.feedback", "{verdict}", "Users' verdicts on runs.")
        self._guard = meter.create_counter("spanscore.guard.actions", "{action}", "What the guard stopped.")
        self._tool_errors = meter.create_counter(
            "spanscore.tool.errors", "{call}", "Tool errors, raised or returned."
        )
        self._refusals = meter.create_counter("spanscore.refusals", "{response}", "Model refusals.")
        self._tokens = meter.create_counter(
            "spanscore.judge.tokens", "{token}", "Tokens that the judge used."
        )
        self._shed = meter.create_counter(
            "spanscore.shed", "{step}", "Steps that went out unscored for lack of time or room."
        )

    def bounded(self, name: str | None) -> str:
        """Agents and tools can be made at run time, so only the first few hundred names become labels."""
        if name and len(self._names) < _MAX_NAMES:
            self._names.add(name)
        return name if name and name in self._names else OTHER

    def traits(self, model: object, release: object) -> Attributes:
        """Each of these multiplies the series, so fewer become labels."""
        labels: Attributes = {}
        for label, value in (("gen_ai.request.model", model), ("service.version", release)):
            known = self._traits.setdefault(label, set())
            if value and len(known) < _MAX_TRAITS:
                known.add(str(value))
            if value:
                labels[label] = str(value) if str(value) in known else OTHER
        return labels

    def count_facts(self, facts: Facts, where: Attributes, context: Context) -> None:
        if "guard.action" in facts:
            self._guard.add(
                1, where | {f"spanscore.{key}": facts[key] for key in ("guard.action", "guard.rule")}, context
            )
        if "tool.error" in facts:
            self._tool_errors.add(1, where | {"spanscore.tool.error": facts["tool.error"]}, context)
        if "refusal" in facts:
            labels = {"gen_ai.agent.name": where["gen_ai.agent.name"], "spanscore.refusal": facts["refusal"]}
            self._refusals.add(1, labels, context)

    def count_run(self, agent: str, verdict: str, traits: Attributes, context: Context) -> None:
        """A counter that starts at 1 shows no increase, so the other verdicts are started at 0."""
        key, labels = (agent, *traits.items()), {"gen_ai.agent.name": agent, **traits}
        for label in (verdict,) if key in self._counted else LABELS:
            self._runs.add(int(label == verdict), labels | {"spanscore.verdict": label}, context)
        self._counted.add(key)

    def count_feedback(self, label: str) -> None:
        for each in ("pass", "fail"):
            self._feedback.add(int(each == label), {"gen_ai.evaluation.score.label": each}, Context())

    def count_score(
        self, score: Score, where: Attributes, context: Context, traits: Attributes | None = None
    ) -> None:
        labels = where | {"gen_ai.evaluation.name": score.name}
        self._labels.add(1, labels | (traits or {}) | {"gen_ai.evaluation.score.label": score.label}, context)
        details = dict(score.details)
        for kind in ("input", "output") if "judge.model" in details else ():
            self._tokens.add(
                int(details[f"judge.{kind}_tokens"]),
                {"gen_ai.request.model": details["judge.model"], "gen_ai.token.type": kind},
            )
        if score.score is not None:
            (self._loops if score.scale is Scale.COUNT else self._scores).record(score.score, labels, context)

    def count_time(self, seconds: float) -> None:
        self._seconds.record(seconds)

    def count_shed(self, cause: str, count: int = 1) -> None:
        self._shed.add(count, {"spanscore.shed.cause": cause})
