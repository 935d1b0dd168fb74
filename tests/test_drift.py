"""Drift: the detector, the command, and the monitor in production."""

import json
import random
from pathlib import Path

import pytest
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from support import agent, chat, cli, json_lines, metric_points, write_chats

import spanscore
from spanscore import DriftDetector, Score
from spanscore.adk.conversing import converse
from spanscore.drift.detector import Baseline
from spanscore.drift.monitor import DriftMonitor
from spanscore.drift.series import Series, observations


def stream(rng, failure_rate, length):
    return [float(rng.random() >= failure_rate) for _ in range(length)]


def test_it_is_quiet_then_alarms_then_clears():
    rng = random.Random(1)
    detector = DriftDetector(stream(rng, 0.05, 1000))
    assert not any(map(detector.update, stream(rng, 0.05, 20_000)))
    assert list(map(detector.update, stream(rng, 0.3, 150)))[-1]
    assert not list(map(detector.update, stream(rng, 0.05, 2000)))[-1]


def test_very_low_scores_among_middling_ones_show_as_soon_as_failures_do():
    detector = DriftDetector([0.85] * 950 + [0.2] * 50)
    assert not any(map(detector.update, ([0.85] * 19 + [0.2]) * 100))
    assert any(map(detector.update, ([0.85] * 7 + [0.2] * 3) * 7))


def test_better_scores_and_unscored_results_are_no_drift():
    detector = DriftDetector([0.5] * 100)
    assert not any(map(detector.update, [1.0, None, Score("x")] * 1000))


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ([], "at least 30"),
        ([None] * 50, "has 0"),
        ([3] * 50, "from 0 to 1"),
        ([float("nan")] * 50, "from 0 to 1"),
    ],
)
def test_a_wrong_baseline_says_why(baseline, message):
    with pytest.raises(ValueError, match=message):
        DriftDetector(baseline)


def sessions(name, passes):
    answers = {True: "A: There are 15 parcels.", False: "A: There are 71 parcels."}
    return write_chats(
        name,
        [
            chat("U: How many?", ("count", {}, {"parcels": 15}), answers[bool(each)]) | {"id": f"s{at + 1}"}
            for at, each in enumerate(passes)
        ],
    )


@pytest.mark.parametrize("saved", [False, True])
def test_the_command_says_what_changed_and_from_when(saved):
    old = sessions("old.jsonl", [1] * 200)
    if saved:
        assert cli("drift", "--baseline", old, "--save-baseline", "baseline.json").exit_code == 0
        old = "baseline.json"
    assert cli("drift", "--baseline", old, sessions("same.jsonl", [1] * 60)).exit_code == 0
    worse = sessions("new.jsonl", [1] * 60 + [0, 1] * 20)
    result = cli("drift", "--baseline", old, worse, "--json")
    (change,) = (row for row in json_lines(result.stdout) if row["status"] != "steady")
    assert (
        result.exit_code,
        change["name"],
        change["baseline"],
        change["now"],
        change["since"]["session_id"],
    ) == (1, "groundedness", 1, 0.5, "s61")
    assert "session 61 (s61)" in cli("drift", "--baseline", old, worse).stdout


@pytest.mark.parametrize(("old", "new"), [(10, 100), (100, 3)])
def test_too_little_data_is_said_not_passed(old, new):
    result = cli("drift", "--baseline", sessions("old.jsonl", [1] * old), sessions("new.jsonl", [1] * new))
    assert (result.exit_code, "Too little data" in result.stderr) == (2, True)


def run_with(label, scorer="local/2"):
    score = Score("groundedness", float(label == "pass"), scorer=scorer)
    return observations([("a", {score.name: score})])


SERIES = Series("a", "groundedness", "local/2")


def test_a_session_counts_once_however_many_turns_it_has():
    monitor = DriftMonitor({SERIES: Baseline(1000, 0.95, 0.0475, 0.05)}, 500)
    for _ in range(100):
        monitor.observe("one bad session", run_with("fail"))
    assert monitor.review() == []
    for session in range(20):
        for label in ("pass", "fail"):
            monitor.observe(session, run_with(label))
    assert [(each.series, each.has_drifted) for each in monitor.review()] == [(SERIES, True)]


def test_a_new_scorer_version_starts_a_new_baseline():
    monitor = DriftMonitor({SERIES: Baseline(1000, 1.0, 0.0, 0.0)}, 50)
    for session in range(500):
        monitor.observe(session, run_with("pass" if session % 2 else "fail", "local/3"))
    assert (monitor.review(), monitor.alarms()) == ([], {SERIES._replace(scorer="local/3"): False})


@pytest.mark.parametrize("start", ["saved", "warm-up"])
async def test_in_production_there_is_a_gauge_and_one_log_event(scored_spans, start):
    reader, logs, logger_provider = InMemoryMetricReader(), InMemoryLogRecordExporter(), LoggerProvider()
    logger_provider.add_log_record_processor(SimpleLogRecordProcessor(logs))
    entry = SERIES._asdict() | {"size": 500, "mean": 0.98, "variance": 0.02, "failed": 0.02}
    Path("baseline.json").write_text(
        json.dumps({"format": "spanscore-baseline", "version": 1, "series": [entry]})
    )
    settings = {"drift_baseline": "baseline.json"} if start == "saved" else {"drift_warmup": 30}
    scored_spans.configure(
        meter_provider=MeterProvider([reader]),
        logger_provider=logger_provider,
        grounding="strict",
        **settings,
    )
    gauges = []
    for answer, count in (("It is 15.", 30), ("It is 71.", 12)):
        for _ in range(count):
            await converse(agent("a", [answer]), ["Is it 15?"])
        assert spanscore.flush(30)
        points = metric_points(reader, "spanscore.drift")
        gauges.append({point.attributes["gen_ai.evaluation.name"]: point.value for point in points})
    events = [
        each.log_record
        for each in logs.get_finished_logs()
        if each.log_record.event_name == "spanscore.drift"
    ]
    assert gauges == [{"completion": 0, "groundedness": 0}, {"completion": 0, "groundedness": 1}]
    assert [event.attributes["gen_ai.agent.name"] for event in events] == ["a"]


def test_a_baseline_that_cannot_be_read_fails_at_start_up():
    Path("baseline.json").write_text('{"format": "spanscore-baseline", "version": 3, "series": []}')
    with pytest.raises(ValueError, match="version"):
        spanscore.instrument(drift_baseline="baseline.json")
