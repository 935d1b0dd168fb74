"""Task agents, skills, and calls that wait for the user's confirmation."""

import pytest
from google.adk.tools import FunctionTool
from pydantic import BaseModel
from support import (
    agent,
    answers,
    book,
    calls,
    needs_workflows,
    new_session,
    reply_to,
    saved_session,
    search,
    verdicts,
    verdicts_in,
    write_spans,
)

from spanscore import Guard
from spanscore.adk.conversing import converse, runner_for, say
from spanscore.testing import call

SEARCH = call("search", city="Berlin")
twins = pytest.mark.parametrize(("name", "label"), [("Linden Kitchen", "pass"), ("Green Lotus", "fail")])


class Bike(BaseModel):
    colour: str


@needs_workflows
async def test_a_task_agent_asks_and_finishes_as_adk_tells_it_to(scored_spans):
    script = ["What colour is your bike?", call("finish_task", colour="green")]
    desk = agent("desk", script, mode="task", output_schema=Bike, instruction="Find out the colour.")
    front = agent(
        "front",
        [call("desk", request="new repair"), "Thanks."],
        sub_agents=[desk],
        instruction="Always call desk.",
    )
    runner = runner_for(front)
    session = await new_session(runner)
    for message in ("My bike is broken.", "green"):
        await say(runner, session, message)
    assert verdicts(scored_spans) == ["pass", "pass"]
    assert "of 1 directive" in answers(scored_spans, "instruction_adherence.reason")[0]
    assert len(verdicts_in(await saved_session(runner, session))) == 2


@needs_workflows
@twins
async def test_what_a_task_agent_is_asked_is_no_evidence(scored_spans, name, label):
    scored_spans.configure(guard=Guard(grounded_tools=["book"]))
    booker = agent(
        "booker", [call("book", restaurant=name), call("finish_task", result="over")], book, mode="task"
    )
    await converse(
        agent("a", [SEARCH, call("booker", request=f"Book {name}"), "Okay."], search, sub_agents=[booker]),
        ["Berlin"],
    )
    assert calls(scored_spans, "book") == [label]
    assert calls(scored_spans, "book", "guard.action") == ["blocked"] * (label == "fail")


@needs_workflows
@twins
@pytest.mark.parametrize("is_replica", [False, True])
async def test_what_a_task_agent_hands_back_is_checked(scored_spans, is_replica, name, label):
    finder = agent("finder", [SEARCH, call("finish_task", result=f"{name} costs 24.5.")], search, mode="task")
    script = [call("finder", request="dinner"), "Shall I book it?", call("book", restaurant=name), "Okay."]
    runner = runner_for(agent("a", script, book, sub_agents=[finder]))
    session = await new_session(runner)
    await say(runner, session, "Berlin")
    if is_replica:
        scored_spans.configure()
    await say(runner, session, "Yes.")
    assert calls(scored_spans, "finish_task") == calls(scored_spans, "book") == [label]
    assert verdicts_in(await saved_session(runner, session)) == [label, label]


@needs_workflows
async def test_a_skill_is_evidence_and_adks_text_on_skills_is_no_directive(scored_spans):
    from google.adk.skills import models
    from google.adk.tools.skill_toolset import SkillToolset

    about = models.Frontmatter(name="refunds", description="Refund rules")
    skills = SkillToolset(skills=[models.Skill(frontmatter=about, instructions="Refunds take 14 days.")])
    script = [call("load_skill", skill_name="refunds"), "Refunds take 14 days."]
    await converse(agent("a", script, skills, instruction="Be kind."), ["How long do refunds take?"])
    assert verdicts(scored_spans) == ["pass"]
    assert "0 of 1 directive" in answers(scored_spans, "instruction_adherence.reason")[0]


@pytest.mark.parametrize("is_replica", [False, True])
@pytest.mark.parametrize("is_confirmed", [True, False])
async def test_a_confirmation_is_consent_and_only_a_call_that_ran_counts(
    scored_spans, is_confirmed, is_replica
):
    once = {"name": "once", "tool": "book", "require": '!calls.exists(c, c.name == "book")'}
    scored_spans.configure(
        agents={"a": {"checks": [once]}}, guard=Guard(checks=["once"]), capture_content=True
    )
    booking = call("book", restaurant="Linden Kitchen")
    instruction = "Always call search. Ask the user for confirmation before calling book."
    script = [SEARCH, booking, "Linden Kitchen is in Mitte.", booking, "Sorry."]
    runner = runner_for(
        agent("a", script, search, FunctionTool(book, require_confirmation=True), instruction=instruction)
    )
    session = await new_session(runner)
    events = await say(runner, session, "Book dinner in Berlin.")
    for message in (
        reply_to(events, "adk_request_confirmation", {"confirmed": is_confirmed}),
        "Book it again.",
    ):
        assert set(verdicts(scored_spans)) == {"pass"}
        assert calls(scored_spans, "book", "tool.error") == calls(scored_spans, "book", "guard.action") == []
        if is_replica:
            scored_spans.configure()
        await say(runner, session, message)
    assert calls(scored_spans, "book", "guard.action") == ["blocked"] * is_confirmed
    assert verdicts_in(write_spans("runs.jsonl", scored_spans.spans))[:2] == ["pass", "pass"]
