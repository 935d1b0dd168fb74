"""What the gateway makes of the spans that it is sent. It runs here in one process, on the test's clock."""

import json
import random
import time
from pathlib import Path

import pytest
from foreign_spans import content_logs, go_run, request_of, shop_run, span
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from receiver import Received
from support import agent, search, value, values

import spanscore
from spanscore.adk.conversing import converse
from spanscore.config import ConfigError, Settings
from spanscore.demo import PHANTOM, REQUEST, scripted_concierge
from spanscore.engine.scoring import Scoring
from spanscore.gateway import intake
from spanscore.gateway.decoding import decode
from spanscore.gateway.privacy import Cleaner
from spanscore.gateway.store import Full, Limits, Store
from spanscore.gateway.worker import Setup, Worker
from spanscore.otel.attributes import Privacy
from spanscore.otel.exporters import SIGNALS
from spanscore.testing import ScoredSpans, call

TRUE, INVENTED = "The kettle is $41.50 at Marlow Street.", "The kettle is $67.20."
WAIT = 30


class Bench:
    def __init__(self, clock, redact=None, strips=False, max_bytes=10**9, **settings):
        self.clock, self.backend, self.outcomes = clock, Received(), []
        settings, limits = Settings(**settings), Limits(WAIT, 3600, max_bytes)
        self.cleaner = Cleaner(Privacy(settings.capture_content and not strips, redact), strips)
        self.store = Store(Path("data"), limits)
        self.setup = Setup(
            lambda: Scoring(settings), lambda: self.cleaner, Path("data"), limits, frozenset(SIGNALS), 1
        )
        self.worker = Worker(self.setup)

    def send(self, spans):
        self.post("traces", request_of(spans))

    def post(self, signal, document):
        self.add(signal, decode(signal, json.dumps(document).encode(), is_json=True))

    def add(self, signal, request):
        self.store.add(intake.sort(signal, request, self.cleaner))

    def after(self, seconds):
        """The spans that have gone out by then."""
        self.clock[0] += seconds
        while sessions := self.store.due_sessions(0, 1, 100):
            self.outcomes.append(self.worker.work(sessions, with_metrics=True))
            self.store.apply(self.outcomes[-1].changes)
        for signal in SIGNALS:
            requests = self.store.outgoing(signal, 10**9)
            if requests:
                self.backend.take(signal, b"".join(requests.values()))
            self.store.delivered(list(requests))
        return self.backend.spans


@pytest.fixture
def bench(monkeypatch):
    clock, made = [time.time()], []
    monkeypatch.setattr(time, "time", lambda: clock[0])
    yield lambda **settings: made.append(Bench(clock, **settings)) or made[-1]
    for each in made:
        each.store.close()


def scores_in(spans):
    return {
        each.span_id if hasattr(each, "span_id") else f"{each.context.span_id:016x}": {
            key: given
            for key, given in each.attributes.items()
            if key.startswith("spanscore.") and not key.endswith(("latency_ms", ".record"))
        }
        for each in spans
    }


@pytest.mark.parametrize("seed", range(5))
def test_spans_may_come_one_at_a_time_in_any_order_and_twice(bench, seed):
    gateway, spans = bench(), [*shop_run(TRUE), *shop_run(INVENTED, trace=2)] * 2
    random.Random(seed).shuffle(spans)
    for each in spans:
        gateway.send([each])
        gateway.after(1.5)
    sent = gateway.after(1.5)
    assert len(sent) == 10
    assert [(each.name, value(each, "verdict")) for each in sent if value(each, "verdict")] == [
        ("invocation", "pass"),
        ("invocation", "fail"),
    ]


@pytest.mark.parametrize("missing", range(5))
def test_a_run_that_lacks_a_span_goes_after_the_wait_and_the_span_follows(bench, missing):
    gateway, spans = bench(), shop_run(TRUE)
    late = spans.pop(missing)
    gateway.send(spans)
    assert gateway.after(WAIT - 1) == []
    assert len(gateway.after(2)) == 4
    assert len(values(gateway.backend.spans, "verdict")) == 1
    gateway.send([late])
    sent = gateway.after(2)
    assert (len(sent), "fail" in values(sent, "groundedness.label")) == (5, False)
    assert scores_in(sent)[late["spanId"]]


def test_an_invention_fails_without_its_root(bench):
    gateway = bench()
    gateway.send(shop_run(INVENTED)[:3])
    assert values(gateway.after(WAIT + 1), "verdict") == ["fail"]


def test_a_trace_that_never_goes_quiet_is_not_held_for_ever(bench):
    gateway = bench()
    gateway.send(shop_run(TRUE)[:2])
    for number in range(10, 26):
        gateway.send([span(number, 2, "GET", 1, 2)])
        sent = gateway.after(20)
    assert len(sent) == 18


@pytest.mark.parametrize(("session", "verdict"), [("s", "pass"), ("another", "fail")])
@pytest.mark.parametrize("is_restarted", [False, True])
def test_later_turns_see_their_own_sessions_evidence(bench, session, verdict, is_restarted):
    gateway = bench()
    gateway.send(shop_run(TRUE, session="s"))
    gateway.after(2)
    if is_restarted:
        gateway.worker = Worker(gateway.setup)
    gateway.send(shop_run("The kettle is $41.50.", trace=2, session=session, result=None))
    assert values(gateway.after(2), "verdict") == ["pass", verdict]


def test_a_later_turn_waits_for_the_rest_of_an_earlier_one(bench):
    gateway, first = bench(), shop_run(TRUE, session="s")
    gateway.send([first[0], *shop_run("It is $41.50.", trace=2, session="s", result=None)])
    assert gateway.after(5) == []
    gateway.send(first)
    assert values(gateway.after(2), "verdict") == ["pass", "pass"]


@pytest.mark.parametrize("logs_first", [False, True])
def test_content_in_log_events_is_joined_and_the_events_go_on(bench, logs_first):
    gateway, parts = bench(), [("traces", request_of(go_run())), ("logs", content_logs(INVENTED))]
    for signal, document in reversed(parts) if logs_first else parts:
        gateway.post(signal, document)
        gateway.after(5)
    assert values(gateway.backend.spans, "verdict") == ["fail"]
    names = [each["eventName"] for each in gateway.backend.items("logs", "logRecords")]
    assert names.count("gen_ai.choice") == 2


def test_other_spans_pass_at_once_and_steps_keep_all_that_they_had(bench):
    gateway, spans = bench(), [span(9, None, "GET /", 0, 30, {"url": "/"}), *shop_run(TRUE)]
    gateway.send(spans)
    assert [(each.name, each.attributes) for each in gateway.after(0)] == [("GET /", {"url": "/"})]
    sent = {each.span_id: each for each in gateway.after(2)}
    for given in spans:
        out = sent[given["spanId"]]
        assert {each["key"]: each["value"]["stringValue"] for each in given["attributes"]}.items() <= (
            out.attributes.items()
        )
        assert (out.resource, out.scope) == ({"service.name": "shop"}, ("adk", ""))


def test_content_of_the_wrong_shape_goes_out_unscored_and_blames_no_later_turn(bench):
    gateway, spans = bench(), shop_run(TRUE, session="s")
    spans[0]["attributes"][1]["value"]["stringValue"] = '{"contents": 7}'
    gateway.send([*spans, *shop_run("It is $41.50.", trace=2, session="s", result=None)])
    sent = gateway.after(2)
    assert (len(sent), values(sent, "verdict")) == (8, ["unscored", "unscored"])


async def recorded(**settings):
    """The Berlin run, and a session of three turns."""
    script = [call("search", city="Berlin"), "Try Linden Kitchen.", "It costs 24.50.", "It is rated 3.2."]
    with ScoredSpans(**settings) as scored:
        await converse(scripted_concierge(), [REQUEST], session_id="berlin")
        await converse(agent("guide", script, search), ["Dinner in Berlin?", "Price?", "Rating?"])
    return scored.spans


def in_turn(gateway, spans):
    for each in spans:
        gateway.add("traces", encode_spans([each]))
        gateway.after(2)
    return gateway.backend.spans


async def test_an_agent_that_only_records_gets_the_scores_that_it_would_give_itself(bench):
    own, spans = await recorded(), await recorded(record_only=True)
    assert not any(scores_in(spans).values())
    sent = scores_in(in_turn(gateway := bench(), spans))
    assert [sent[key] for key in scores_in(spans)] == list(scores_in(own).values())
    assert values(gateway.backend.spans, "verdict") == ["fail", "pass", "pass", "fail"]
    assert values(gateway.backend.spans, "record") == []


@pytest.mark.parametrize("capture", [False, True])
async def test_a_run_that_is_already_scored_is_left_alone(bench, capture):
    spans, expected = await recorded(capture_content=capture), Received()
    expected.take("trace", encode_spans(spans).SerializeToString())
    assert in_turn(gateway := bench(), spans) == expected.spans
    assert gateway.backend.documents["logs"] == []


@pytest.mark.parametrize(
    "settings", [{"capture_content": False}, {"scorers": [spanscore.scorer("any")(lambda step, run: 1)]}]
)
def test_recording_only_refuses_what_it_cannot_honour(settings):
    with pytest.raises(ConfigError, match="record_only"):
        spanscore.instrument(record_only=True, **settings)


@pytest.mark.parametrize(
    "privacy", [{"strips": True}, {"redact": lambda text: text.replace(PHANTOM, "x").replace("67.20", "x")}]
)
async def test_content_is_scored_and_then_taken_out(bench, privacy):
    gateway = bench(capture_content=True, **privacy)
    gateway.add("traces", encode_spans(await recorded(record_only=True)))
    gateway.post("traces", request_of(go_run()))
    gateway.post("logs", content_logs(INVENTED))
    gateway.send(shop_run(INVENTED, trace=2))
    assert values(gateway.after(2), "verdict").count("fail") == 4
    sent = str([gateway.backend.documents, [each.annotations for each in gateway.outcomes]])
    assert (PHANTOM in sent, "67.20" in sent) == (False, False)
    assert ("Linden" in sent) == ("redact" in privacy)


@pytest.mark.parametrize("capture", [False, True])
def test_a_reason_quotes_the_run_only_with_capture(bench, capture):
    gateway = bench(capture_content=capture)
    gateway.send(shop_run(INVENTED))
    assert ("67.20" in str(values(gateway.after(2), "groundedness.reason"))) == capture


def test_the_sample_rate_picks_sessions_and_the_rest_pass(bench):
    gateway = bench(sample_rate=0.5)
    gateway.send([each for trace in range(1, 41) for each in shop_run(TRUE, trace=trace)])
    sent = gateway.after(2)
    assert (len(sent), 10 < len(values(sent, "verdict")) < 30) == (200, True)


def test_a_full_store_gives_up_finished_sessions_and_nothing_else(bench):
    gateway = bench(max_bytes=150_000)
    for trace in range(1, 60):
        gateway.send(shop_run(TRUE, trace=trace))
        gateway.after(2)
    taken = 59
    with pytest.raises(Full):
        for trace in range(60, 200):
            gateway.send(shop_run(TRUE, trace=trace))
            taken += 1
    assert values(gateway.after(2), "verdict") == ["pass"] * taken


def test_idle_sessions_are_forgotten_in_their_time(bench):
    gateway = bench()
    gateway.send(shop_run(TRUE))
    gateway.after(3000)
    assert not gateway.store.forget_old()
    gateway.after(1000)
    assert (gateway.store.forget_old(), gateway.store.forget_old()) == (True, False)
