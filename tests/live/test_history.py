"""Sessions that are rewound, loaded in part, or go on in another process."""

import pytest
from google.adk.agents.run_config import RunConfig
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.tools.agent_tool import AgentTool
from support import (
    agent,
    book,
    calls,
    new_session,
    saved_session,
    search,
    verdicts,
    verdicts_in,
    write_spans,
)

from spanscore import Guard
from spanscore.adk.conversing import USER_ID, runner_for, say
from spanscore.testing import call

SEARCH, BOOK = call("search", city="Berlin"), call("book", restaurant="Linden Kitchen")
replicas = pytest.mark.parametrize("is_replica", [False, True])


@pytest.fixture
def scored(scored_spans):
    scored_spans.configure(guard=Guard(grounded_tools=["book"]), capture_content=True)
    return scored_spans


async def undo(runner, session, events):
    await runner.rewind_async(
        user_id=USER_ID, session_id=session, rewind_before_invocation_id=events[0].invocation_id
    )


async def test_regenerating_an_answer_is_no_loop(scored):
    runner = runner_for(agent("a", [SEARCH, "Linden Kitchen costs $24.50."] * 4, search))
    session = await new_session(runner)
    for _ in range(4):
        await undo(runner, session, await say(runner, session, "Berlin"))
    assert verdicts(scored) == verdicts_in(await saved_session(runner, session)) == ["pass"] * 4
    assert verdicts_in(write_spans("runs.jsonl", scored.spans)) == ["pass"] * 4


@replicas
@pytest.mark.parametrize(("undone", "verdict"), [(1, "fail"), (2, "pass")])
async def test_what_a_rewind_undid_is_no_evidence(scored, is_replica, undone, verdict):
    runner = runner_for(
        agent("a", ["Hello.", SEARCH, "Found some.", "Bye.", BOOK, "Anything else?"], search, book)
    )
    session = await new_session(runner)
    turns = [await say(runner, session, message) for message in ("Hi", "Berlin", "Thanks")]
    await undo(runner, session, turns[undone])
    if is_replica:
        scored.configure()
    await say(runner, session, "Book something.")
    assert calls(scored, "book", "guard.action") == ["blocked"] * (verdict == "fail")
    assert verdicts(scored)[-1] == verdicts_in(await saved_session(runner, session))[-1] == verdict
    assert verdicts_in(write_spans("runs.jsonl", scored.spans)) == verdicts(scored)


@replicas
@pytest.mark.parametrize("window", [1, 2])
@pytest.mark.parametrize("name", ["Linden Kitchen", "Green Lotus"])
async def test_a_source_just_outside_the_loaded_events(scored, is_replica, window, name):
    script = [
        "Hello.",
        SEARCH,
        "Try Linden Kitchen.",
        "Linden Kitchen is in Mitte.",
        call("book", restaurant=name),
        "Anything else?",
    ]
    runner = runner_for(agent("a", script, search, book, instruction="Always call search before book."))
    session = await new_session(runner)
    config = RunConfig(get_session_config=GetSessionConfig(num_recent_events=window))
    for message in ("Hi", "Berlin", "Where is it?", "Book it."):
        if is_replica:
            scored.configure()
        await say(runner, session, message, run_config=config)
    is_invented = name == "Green Lotus"
    assert calls(scored, "book", "guard.action") == ["blocked"] * is_invented
    assert verdicts(scored).count("fail") == is_invented
    assert verdicts_in(write_spans("runs.jsonl", scored.spans)).count("fail") == is_invented


@replicas
@pytest.mark.parametrize("name", ["Linden Kitchen", "Green Lotus"])
async def test_an_agent_tools_invention_is_refused_a_turn_later(scored, is_replica, name):
    finder = AgentTool(agent("finder", [SEARCH, f"{name} costs $24.50."], search))
    script = [
        call("finder", request="dinner"),
        "Shall I book it?",
        call("book", restaurant=name),
        "Anything else?",
    ]
    runner = runner_for(agent("a", script, finder, book))
    session = await new_session(runner)
    events = await say(runner, session, "Berlin")
    if is_replica:
        scored.configure()
    await say(runner, session, "Yes.")
    notes = [event.custom_metadata for event in events if event.custom_metadata]
    is_invented = name == "Green Lotus"
    assert calls(scored, "book", "guard.action") == ["blocked"] * is_invented
    assert notes == [{"spanscore.unfounded": {"v": 1, "values": [name]}}] * is_invented


async def test_a_later_rewind_can_bring_a_turn_back(scored):
    script = ["Hello.", SEARCH, "Found some.", "Bye.", "Pardon?", BOOK, "Anything else?"]
    runner = runner_for(agent("a", script, search, book))
    session = await new_session(runner)
    turns = [await say(runner, session, message) for message in ("Hi", "Berlin", "Thanks")]
    await undo(runner, session, turns[1])
    await say(runner, session, "Hm.")
    await undo(runner, session, turns[2])
    await say(runner, session, "Book something.")
    assert "Linden Kitchen" in runner.agent.model.requests[-2].model_dump_json(include={"contents"})
    assert calls(scored, "book") == ["pass"]
