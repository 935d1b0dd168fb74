"""Whatever goes wrong, the agent's results and exceptions are unchanged and each span is exported once."""

import asyncio
import datetime
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import pydantic
import pytest
from google.adk.agents import BaseAgent, LoopAgent
from google.adk.apps import App
from google.adk.plugins import BasePlugin
from google.genai import types
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanProcessor
from programs import eventually, free_port
from pydantic import BaseModel
from support import agent, answers, calls, metric_points, root, search, value, values

import spanscore
from spanscore.adk.conversing import USER_ID, converse, runner_for
from spanscore.demo import REQUEST, scripted_concierge
from spanscore.engine import engine, scoring
from spanscore.otel import hold
from spanscore.patches import Patches
from spanscore.scorers.groundedness import scorer as groundedness
from spanscore.sources.adk import callbacks, replies, taps
from spanscore.testing import call

SEARCH = call("search", city="Berlin")
MESSAGE = types.Content(role="user", parts=[types.Part(text=REQUEST)])


@pytest.fixture
def scored(scored_spans):
    """`scored_spans`, checked at the end for spans that were lost or doubled."""
    started = []

    class Starts(SpanProcessor):
        def on_start(self, span, parent_context=None):
            started.append(span)

    scored_spans.provider.add_span_processor(Starts())
    yield scored_spans
    ended = sorted(span.context.span_id for span in started if span.end_time)
    assert sorted(span.context.span_id for span in scored_spans.spans) == ended != []


async def started(root_agent):
    runner = runner_for(root_agent)
    created = await runner.session_service.create_session(app_name="app", user_id=USER_ID)
    return runner.run_async(user_id=USER_ID, session_id=created.id, new_message=MESSAGE)


async def until(check):
    while not check():
        await asyncio.sleep(0.01)


@pytest.mark.parametrize("closes", [True, False])
async def test_the_caller_breaks_out_early(scored, closes):
    events = await started(agent("a", [SEARCH, "Try Green Lotus."], search))
    async for event in events:
        if event.is_final_response():
            break
    if closes:
        await events.aclose()
    del events
    await asyncio.wait_for(until(lambda: scored._runs), 30)
    await converse(agent("b", ["Try Linden Kitchen."]), ["Where?"])
    assert [run.verdict for run in scored.runs] == answers(scored) == ["fail", "fail"]


async def test_anext(scored):
    async with aclosing(await started(scripted_concierge())) as events:
        assert (await anext(events)).get_function_calls()[0].name == "search_restaurants"
    assert len(scored.runs) == 1


async def test_the_caller_is_cancelled(scored):
    reached = asyncio.Event()

    async def wait():
        reached.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(
        converse(LoopAgent(name="loop", sub_agents=[agent("a", [call("wait")], wait)]), ["go"])
    )
    await reached.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert values(scored.spans, "loop.exit") == ["cancelled"]


@pytest.mark.parametrize("who", ["agent", "tool", "model", "plugin"])
async def test_the_same_exception_comes_out(scored, who):
    error = LookupError("boom")

    def fail():
        raise error

    class Broken(BaseAgent):
        async def _run_async_impl(self, ctx):
            yield fail()

    class Plugin(BasePlugin):
        async def before_tool_callback(self, **_):
            fail()

    root_agent = (
        Broken(name="a") if who == "agent" else agent("a", [error if who == "model" else call("fail")], fail)
    )
    with pytest.raises((LookupError, RuntimeError)) as raised:
        await converse(
            App(name="app", root_agent=root_agent, plugins=[Plugin("p")] * (who == "plugin")), ["go"]
        )
    assert (raised.value.__cause__ if who == "plugin" else raised.value) is error
    assert (value(root(scored), "verdict"), value(root(scored), "ending")) == ("fail", "exception")


async def test_two_hundred_sessions_at_once(scored):
    async def look(number: int):
        await asyncio.sleep(0)
        return {"code": f"ZX{number}"}

    scored.configure(hold_seconds=100)
    talks = [
        converse(
            agent("a", [call("look", number=n), f"The code is ZX{n + n % 2}."], look),
            [f"{n}"],
            session_id=f"{n}",
        )
        for n in range(100, 300)
    ]
    await asyncio.gather(*talks)
    assert {run.session_id: run.verdict for run in scored.runs} == {
        f"{n}": "fail" if n % 2 else "pass" for n in range(100, 300)
    }


def test_threads_with_their_own_loops_and_the_sync_runner(scored):
    def talk(number):
        runner = runner_for(scripted_concierge(repaired=number % 2 == 0))
        asyncio.run(
            runner.session_service.create_session(app_name="app", user_id=USER_ID, session_id=f"{number}")
        )
        return len(list(runner.run(user_id=USER_ID, session_id=f"{number}", new_message=MESSAGE)))

    scored.configure(hold_seconds=100)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(talk, range(12))) == [6, 10] * 6
    assert {run.session_id: run.verdict for run in scored.runs} == {
        f"{n}": "fail" if n % 2 else "pass" for n in range(12)
    }


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (callbacks, "take_event"),
        (callbacks, "start_model_call"),
        (replies, "read_request"),
        (replies, "read_prompt"),
        (callbacks, "_open_call"),
        (taps, "is_sampled"),
        (taps.graphs, "shape_of"),
        (groundedness, "score_text"),
        (scoring, "facts_of"),
        (hold, "enriched"),
    ],
)
async def test_a_fault_in_spanscore_is_counted_and_logged_once(
    scored, containing, monkeypatch, caplog, module, name
):
    monkeypatch.setattr(module, name, lambda *_, **__: 1 / 0)
    for _ in range(2):
        assert len(await converse(scripted_concierge(repaired=True), [REQUEST])) == 6
    assert "fail" not in values(scored.spans, "verdict")
    assert (containing.total() >= 2, caplog.text.count("ZeroDivisionError in")) == (True, 1)


async def test_a_moved_wrap_point_gives_one_warning_and_a_working_agent(scored, monkeypatch, caplog):
    wrap = Patches.wrap
    monkeypatch.setattr(
        Patches,
        "wrap",
        lambda self, module, method, wrapper: wrap(
            self, module, method.replace("before_tool", "moved"), wrapper
        ),
    )
    scored.configure()
    assert len(await converse(scripted_concierge(), [REQUEST])) == 10
    assert caplog.text.count("has no PluginManager.run_moved_callback") == 1


async def test_a_custom_scorer_that_hangs(scored, containing):
    released = threading.Event()
    scored.configure(
        scorers=[spanscore.scorer("stuck", on="tool")(lambda step, run: released.wait())], hold_seconds=2
    )
    await converse(agent("a", [SEARCH, "Try Linden Kitchen."], search), ["Berlin"])
    assert (
        calls(scored, "search", "stuck.label"),
        calls(scored, "search"),
        value(root(scored), "verdict"),
    ) == (["unscored"], ["pass"], "unscored")
    assert containing == {"scorer stuck": 1}
    released.set()


@pytest.mark.parametrize(
    ("limit", "cause"),
    [("hold_seconds", "deadline"), ("max_held_spans", "queue_full"), ("bytes", "queue_full")],
)
async def test_when_scoring_is_stuck_spans_go_out_unscored_and_are_counted(scored, monkeypatch, limit, cause):
    released, reader, real = threading.Event(), InMemoryMetricReader(), scoring.facts_of
    is_stuck = threading.Event()
    monkeypatch.setattr(
        scoring, "facts_of", lambda *step: is_stuck.set() or (released.wait() and real(*step))
    )
    monkeypatch.setattr(engine, "MAX_QUEUED_BYTES", 100 if limit == "bytes" else 10**6)
    settings = {"hold_seconds": 60} | {"hold_seconds": {limit: 0.2}, "max_held_spans": {limit: 2}}.get(
        limit, {}
    )
    scored.configure(meter_provider=MeterProvider([reader]), **settings)

    def wait():
        """Wait until scoring is stuck."""
        assert is_stuck.wait(30)

    await converse(agent("a", [call("wait"), "Done."], wait), ["Wait."])
    assert len(await converse(scripted_concierge(), [REQUEST])) == 10
    eventually(lambda: len(values(scored._exporter.get_finished_spans(), "verdict")) == 2)
    assert spanscore.flush(0.1) is False
    released.set()
    assert (
        value(root(scored), "verdict"),
        calls(scored, "reserve"),
        calls(scored, "reserve", "groundedness.score"),
    ) == ("unscored", ["unscored"], [])
    assert cause in {
        point.attributes["spanscore.shed.cause"]
        for point in metric_points(reader, "spanscore.shed")
        if point.value
    }


async def test_a_flush_that_runs_out_of_time_is_no_fault(scored, containing):
    provider, released = MeterProvider([InMemoryMetricReader()]), threading.Event()
    provider.get_meter("app").create_observable_gauge("slow", [lambda _: released.wait(30) and []])
    scored.configure(meter_provider=provider)
    await converse(agent("a", ["Hello."]), ["Hi."])
    assert spanscore.flush(0) is False
    time.sleep(0.05)
    released.set()
    eventually(lambda: all(thread.name != "spanscore-flush" for thread in threading.enumerate()))
    assert not containing


async def test_flush_tells_the_truth_about_a_backend_that_is_down(monkeypatch, containing):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"http://127.0.0.1:{free_port()}/v1/traces")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1")
    spanscore.instrument()
    await converse(scripted_concierge(), [REQUEST])
    assert (spanscore.flush(30), containing["export"]) == (False, 1)


class Place(BaseModel):
    name: str


def cyclic():
    result = {"name": "Linden Kitchen"}
    return result | {"self": (loop := []).append(loop) or loop}


def nested(depth):
    return {"in": nested(depth - 1)} if depth else {}


ODD_RESULTS = {
    "bytes": (b"\xff\x00", "fail"),
    "a model": (Place(name="x"), "fail"),
    "a date": (datetime.date(2026, 3, 4), "fail"),
    "NaN": ([float("nan"), float("inf"), 1e300, 10**400], "fail"),
    "half a surrogate pair": ("\ud83d", "fail"),
    "deep": (nested(120), "unscored"),
    "10 MB": ("word " * 2_000_000, "unscored"),
}


@pytest.mark.parametrize("kind", ODD_RESULTS)
async def test_odd_results(scored, monkeypatch, kind):
    odd, on_the_unknown = ODD_RESULTS[kind]
    monkeypatch.setenv("ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS", "false")

    def fetch():
        return {"name": "Linden Kitchen", "odd": odd}

    scored.configure(capture_content=True, hold_seconds=60)
    await converse(
        agent("a", [call("fetch"), "Try Linden Kitchen.", "Try Green Lotus for $71."], fetch), ["go", "more"]
    )
    assert answers(scored) == ["pass", on_the_unknown]


async def test_a_cyclic_result_fares_as_it_does_without_spanscore(scored):
    async def outcome():
        try:
            return len(await converse(agent("a", [call("cyclic"), "Try Linden Kitchen."], cyclic), ["go"]))
        except (ValueError, RecursionError) as error:
            return type(error)

    with_spanscore = await outcome()
    spanscore.uninstrument()
    assert await outcome() == with_spanscore


async def test_a_result_that_the_application_changes_afterwards(scored):
    shared = {"names": ["Linden Kitchen"]}

    def fetch():
        return shared

    await converse(
        agent("a", [call("fetch"), lambda: shared["names"].append("Green Lotus"), "Try Green Lotus."], fetch),
        ["go"],
    )
    assert answers(scored) == ["fail"]


async def test_a_slow_custom_scorer_costs_no_other_score(scored, containing):
    released = threading.Event()
    slow = spanscore.scorer("slow", on="tool")(lambda step, run: released.wait())
    quick = spanscore.scorer("quick", on="tool")(lambda step, run: True)
    scored.configure(scorers=[slow, quick], hold_seconds=4)
    runs = (converse(agent("a", [SEARCH, "Try Linden Kitchen."], search), ["Berlin"]) for _ in range(6))
    await asyncio.gather(*runs)
    found = {name: calls(scored, "search", f"{name}.label") for name in ("slow", "quick", "groundedness")}
    released.set()
    assert found == {"slow": ["unscored"] * 6, "quick": ["pass"] * 6, "groundedness": ["pass"] * 6}
    assert answers(scored) == ["pass"] * 6


async def test_a_custom_scorers_time_starts_when_it_runs(scored):
    def slow(step, run):
        time.sleep(0.3)
        return step.args["city"] != "7"

    scored.configure(scorers=[spanscore.scorer("slow", on="tool")(slow)], hold_seconds=4)
    await converse(agent("a", [[call("search", city=str(n)) for n in range(8)], "Done."], search), ["Go."])
    assert [step.scores["slow"].label for step in scored.runs[0].steps if step.kind == "tool"] == [
        *["pass"] * 7,
        "fail",
    ]


async def test_the_recording_leaves_out_what_the_application_excluded(scored):
    @pydantic.dataclasses.dataclass
    class Account:
        name: str
        token: str = pydantic.Field(exclude=True)

    def account():
        """Read the account."""
        return {"account": Account("Mia", "hunter2")}

    scored.configure(capture_content=True)
    await converse(agent("a", [call("account"), "Done."], account), ["Go."])
    recording = "".join(values(scored.spans, "record"))
    assert ("Mia" in recording, "hunter2" in recording) == (True, False)
