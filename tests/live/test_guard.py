"""Each of the guard's rules, with a run that it stops and a twin that it lets be."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.adk.agents import BaseAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.tools import AgentTool, exit_loop
from support import agent, book, calls, root, search, value, values

from spanscore import Guard, demo
from spanscore.adk.conversing import USER_ID, converse, runner_for, say
from spanscore.engine import engine
from spanscore.sources.adk import guard as guard_hook
from spanscore.testing import ScriptedLlm, call

SEARCH = call("search", city="Berlin")


@pytest.fixture
def booked(monkeypatch):
    executed = []

    def reserve_table(restaurant: str, guests: int, time: str):
        executed.append(restaurant)
        return {"status": "ok", "reference": "BK-2041"}

    monkeypatch.setattr(demo, "reserve_table", reserve_table)
    return executed


def correcting_concierge():
    searching, (phantom, _) = demo.scripts(repaired=False)
    return demo.concierge(ScriptedLlm(searching), ScriptedLlm([phantom, *demo.scripts(repaired=True)[1]]))


def errors(events):
    return [
        each.response["error"]
        for event in events
        for each in event.get_function_responses()
        if "error" in each.response
    ]


@pytest.mark.parametrize("sample_rate", [1.0, 0.0])
async def test_the_phantom_booking_never_executes_and_the_model_corrects_itself(
    scored_spans, booked, sample_rate
):
    scored_spans.configure(guard=Guard(grounded_tools=["reserve_table"]), sample_rate=sample_rate)
    events = await converse(correcting_concierge(), [demo.REQUEST])
    refused, made = scored_spans.named("execute_tool reserve_table")
    assert booked == [demo.REAL]
    assert f'argument restaurant is "{demo.PHANTOM}"' in errors(events)[0]
    assert (value(refused, "guard.action"), refused.status.is_ok) == ("blocked", False)
    assert (value(made, "guard.action"), made.status.is_ok) == (None, True)
    assert values(scored_spans.spans, "verdict") == ["fail"] * int(sample_rate)


async def test_a_refusal_does_not_make_the_invention_evidence(scored_spans, booked):
    scored_spans.configure(guard=Guard(grounded_tools=["reserve_*"]))
    phantom = demo.scripts(repaired=False)[1][0]
    events = await converse(
        agent("a", [phantom, phantom, "No.", phantom, "No."], demo.reserve_table),
        [demo.REQUEST, "Try again."],
    )
    assert (booked, len(errors(events))) == ([], 3)


@pytest.mark.parametrize("restarted", [False, True])
async def test_the_guard_knows_earlier_turns(scored_spans, booked, restarted):
    guard = Guard(grounded_tools=["reserve_table"])
    scored_spans.configure(guard=guard)
    real = demo.scripts(repaired=True)[1][0]
    runner = runner_for(
        agent("a", [real, "No.", SEARCH, "Found.", real, "Done."], search, demo.reserve_table)
    )
    session = await runner.session_service.create_session(app_name="app", user_id=USER_ID)
    for turn in (demo.REQUEST, "Search first.", "Book."):
        await say(runner, session.id, turn)
        if restarted:
            scored_spans.configure(guard=guard)
    assert calls(scored_spans, "reserve", "guard.action") == ["blocked"]
    assert booked == [demo.REAL]


async def test_shadow_mode_records_and_blocks_nothing(scored_spans, booked):
    scored_spans.configure(
        guard=Guard(grounded_tools=["reserve_table"], max_repeats=2, max_iterations=1, shadow=True)
    )
    await converse(demo.scripted_concierge(), [demo.REQUEST])
    await converse(LoopAgent(name="loop", sub_agents=[agent("a", ["x", "y"])], max_iterations=2), ["go"])
    assert booked == [demo.PHANTOM]
    assert values(scored_spans.spans, "guard.rule") == ["max_repeats", "grounded_tools", "max_iterations"]
    assert set(values(scored_spans.spans, "guard.action")) == {"would_block"}
    assert all(span.status.is_ok for span in scored_spans.spans)


@pytest.mark.parametrize(("fail_closed", "executed"), [(False, [demo.PHANTOM]), (True, [])])
async def test_a_fault_in_the_guard(scored_spans, booked, containing, monkeypatch, fail_closed, executed):
    monkeypatch.setattr(guard_hook, "object_to_arguments", lambda *_: 1 / 0)
    scored_spans.configure(guard=Guard(grounded_tools=["reserve_table"], fail_closed=fail_closed))
    await converse(demo.scripted_concierge(), [demo.REQUEST])
    assert (booked, containing["guard"]) == (executed, 1)


@pytest.mark.parametrize(("repeats", "refusals"), [(2, 0), (3, 1)])
async def test_a_repeat_is_refused(scored_spans, repeats, refusals):
    scored_spans.configure(guard=Guard(max_repeats=2))
    events = await converse(agent("a", [SEARCH] * repeats + ["Done."], search), ["Berlin"])
    assert (len(errors(events)), events[-1].content.parts[0].text) == (refusals, "Done.")


async def test_polling_is_not_refused(scored_spans):
    progress = iter(range(9))

    def get_job():
        return {"done": next(progress)}

    scored_spans.configure(guard=Guard(max_repeats=2))
    assert not errors(await converse(agent("a", [call("get_job")] * 6 + ["Done."], get_job), ["go"]))


class Forever(BaseAgent):
    async def _run_async_impl(self, ctx):
        while True:
            async for event in self.sub_agents[0].run_async(ctx):
                yield event


def stubborn():
    return agent("stubborn", [SEARCH] * 99, search)


def endless():
    return LoopAgent(name="endless", sub_agents=[agent("worker", ["x"] * 99)])


def never():
    return agent("never", [AssertionError("this ran after the stop")])


RUNAWAYS = {
    "repeats": (stubborn, "max_repeats"),
    "repeats in a sequence": (
        lambda: SequentialAgent(name="s", sub_agents=[stubborn(), never()]),
        "max_repeats",
    ),
    "repeats in an agent tool": (
        lambda: agent("a", [call("stubborn", request="Berlin")] * 2, AgentTool(stubborn())),
        "max_repeats",
    ),
    "a loop": (lambda: SequentialAgent(name="s", sub_agents=[endless(), never()]), "max_iterations"),
    "a loop in a branch": (
        lambda: ParallelAgent(name="p", sub_agents=[endless(), agent("other", ["y"] * 2)]),
        "max_iterations",
    ),
    "a loop in code": (lambda: Forever(name="f", sub_agents=[agent("worker", ["x"] * 99)]), "max_iterations"),
}


@pytest.mark.parametrize("runaway", RUNAWAYS)
async def test_a_runaway_ends_with_an_event_and_a_usable_session(scored_spans, runaway):
    build, rule = RUNAWAYS[runaway]
    scored_spans.configure(guard=Guard(max_repeats=2, max_iterations=3))
    runner = runner_for(build())
    session = await runner.session_service.create_session(app_name="app", user_id=USER_ID)
    for _ in range(2):
        closing = (await say(runner, session.id, "Berlin"))[-1]
        assert closing.is_final_response()
        assert rule in closing.content.parts[0].text
    stored = (
        await runner.session_service.get_session(app_name="app", user_id=USER_ID, session_id=session.id)
    ).events
    assert stored[-1].id == closing.id
    assert [each.id for event in stored for each in event.get_function_calls()] == [
        each.id for event in stored for each in event.get_function_responses()
    ]
    span = root(scored_spans)
    assert (value(span, "verdict"), value(span, "guard.action"), span.status.is_ok) == (
        "fail",
        "blocked",
        False,
    )
    assert set(values(scored_spans.named("invoke_agent endless"), "loop.exit")) <= {"guard"}


async def test_a_loop_that_ends_on_its_last_allowed_pass_is_left_alone(scored_spans):
    scored_spans.configure(guard=Guard(max_iterations=3))
    await converse(
        LoopAgent(name="loop", sub_agents=[agent("a", ["x", "y", call("exit_loop")], exit_loop)]), ["go"]
    )
    assert (values(scored_spans.spans, "loop.exit"), values(scored_spans.spans, "guard.action")) == (
        ["completed"],
        [],
    )


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_repeats": 0}, {"max_iterations": "3"}, {"grounded_tools": "book"}, {"grounded_tools": [1]}],
)
def test_a_wrong_guard_fails_where_it_is_made(settings):
    with pytest.raises(ValueError, match=r"grounded_tools|whole number"):
        Guard(**settings)


async def test_a_long_check_leaves_the_event_loop_free(scored_spans, monkeypatch):
    loop, has_run, real = asyncio.get_running_loop(), threading.Event(), engine.score_call

    def slow(*arguments):
        loop.call_soon_threadsafe(has_run.set)
        assert has_run.wait(30)
        return real(*arguments)

    monkeypatch.setattr(engine, "score_call", slow)
    scored_spans.configure(guard=Guard(grounded_tools=["book"]))
    await converse(agent("a", [call("book", restaurant="Green Lotus"), "Sorry."], book), ["Book one."])
    assert calls(scored_spans, "book", "guard.action") == ["blocked"]


async def test_the_guard_needs_neither_the_loops_executor_nor_clean_state_keys(scored_spans):
    closed = ThreadPoolExecutor(1)
    closed.shutdown()

    async def odd_key(tool_context):
        """Set a key."""
        tool_context.state["a\udc80"] = 1

    async def book(restaurant: str):
        """Book a table."""

    asyncio.get_running_loop().set_default_executor(closed)
    scored_spans.configure(guard=Guard(grounded_tools=["book"]))
    script = [call("odd_key"), call("book", restaurant="Green Lotus"), "Sorry."]
    await converse(agent("a", script, odd_key, book), ["Book one."])
    assert calls(scored_spans, "book", "guard.action") == ["blocked"]


@pytest.mark.parametrize(("grounding", "action"), [("balanced", []), ("strict", ["blocked"])])
async def test_a_doubtful_finding_is_not_blocked(scored_spans, grounding, action):
    def create_list(name: str):
        return {"ok": True}

    scored_spans.configure(guard=Guard(grounded_tools=["create_list"]), grounding=grounding)
    script = [call("create_list", name="Weekend Errands"), "Hello!"]
    await converse(agent("a", script, create_list), ["Make up a list for my chores."])
    assert calls(scored_spans, "create_list", "guard.action") == action


@pytest.mark.parametrize(("repeats", "executed"), [(None, 5), (False, 2)])
async def test_max_repeats_lets_a_poll_run_to_its_end(scored_spans, repeats, executed):
    seen = []

    def get_export():
        seen.append("done" if len(seen) == 4 else "running")
        return {"state": seen[-1]}

    tools = {} if repeats is None else {"get_export": {"repeats": repeats}}
    scored_spans.configure(guard=Guard(max_repeats=2), tools=tools)
    await converse(agent("a", [*[call("get_export")] * 5, "It is done."], get_export), ["Export."])
    assert len(seen) == executed


async def test_max_repeats_stops_calls_that_vary_and_all_fail_alike(scored_spans):
    seen = []

    def read_file(path: str):
        seen.append(path)
        return {"error": "Permission denied"}

    scored_spans.configure(guard=Guard(max_repeats=2))
    script = [call("read_file", path=f"/etc/app{n}.conf") for n in range(6)]
    await converse(agent("a", [*script, "I could not read it."], read_file), ["Read the settings."])
    assert (len(seen), calls(scored_spans, "read_file", "guard.action")) == (4, ["blocked"] * 2)
