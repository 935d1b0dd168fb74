"""A turn scores the same on the process that saw its session, on another, and from a file."""

import random

import pytest
from google.adk.agents import SequentialAgent
from google.adk.tools import AgentTool, ToolContext
from random_agents import random_agent
from support import agent, answers, book, calls, rows, search, write_spans

from spanscore import Guard, instrumentor
from spanscore.adk.conversing import USER_ID, converse, runner_for, say
from spanscore.engine import scoring
from spanscore.report.rows import rows_of
from spanscore.scorers.groundedness.scorer import UNSEEN_SOURCE
from spanscore.testing import call, transfer

PLAIN_TOOLS = ("execute_tool search", "execute_tool book")
SEARCH = call("search", city="Berlin")
twins = pytest.mark.parametrize(("name", "label"), [("Linden Kitchen", "pass"), ("Green Lotus", "fail")])
anywhere = pytest.mark.parametrize("restart_at", [None, 1], ids=["same process", "another replica"])


async def play(scored, root_agent, turns, restart_at=None, state=None):
    runner = runner_for(root_agent)
    await runner.session_service.create_session(app_name="app", user_id=USER_ID, session_id="s", state=state)
    for number, turn in enumerate(turns):
        if number == restart_at:
            scored.configure()
        await say(runner, "s", turn)


def labels_of(score_rows):
    return [(row["kind"], row["name"], row["label"]) for row in score_rows]


def live_labels(scored):
    return labels_of(row for run in scored.runs for row in rows_of(run))


def own_scores(score_rows):
    """Those of model calls and plain tools. The others follow from them."""
    return [row for row in score_rows if row["kind"] == "llm" or row["span_name"] in PLAIN_TOOLS]


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 50))]
)
async def test_random_sessions_score_alike_live_after_any_restart_and_from_the_recording(scored_spans, seed):
    turns = ["Dinner in Berlin for 2.", "Is Green Lotus any good?", "Book it.", "Thanks."]
    on_one_process = None
    for restart_at in (None, 1, 2, 3):
        scored_spans.configure(capture_content=True)
        scored_spans.clear()
        await play(scored_spans, random_agent(random.Random(seed)), turns, restart_at, {"budget": 40})
        live = [row for run in scored_spans.runs for row in rows_of(run)]
        on_one_process = on_one_process or live
        recorded = rows(write_spans("run.jsonl", scored_spans.spans))
        assert labels_of(recorded) == labels_of(on_one_process) != []
        if not scored_spans.named("execute_tool a"):
            assert labels_of(live) == labels_of(on_one_process)
        # What an agent looked up inside a tool is in no history. A replica says so, and does not guess.
        for here, there in zip(own_scores(live), own_scores(on_one_process), strict=True):
            assert here["label"] == there["label"] or here["reason"] == UNSEEN_SOURCE


@twins
@anywhere
@pytest.mark.parametrize("where", ["instruction", "state"])
async def test_a_value_that_the_agent_was_given(scored_spans, where, restart_at, name, label):
    scored_spans.configure(guard=Guard(grounded_tools=["book"]))
    script = [f"We work with {name}.", call("book", restaurant=name), "Thank you."]
    instruction = "Our partner is Linden Kitchen." if where == "instruction" else "Our partner is {partner}."
    state = {"partner": "Linden Kitchen"} if where == "state" else None
    await play(
        scored_spans,
        agent("a", script, book, instruction=instruction),
        ["Where?", "Go on."],
        restart_at,
        state,
    )
    assert calls(scored_spans, "book") == [label]
    assert calls(scored_spans, "book", "guard.action") == ([] if label == "pass" else ["blocked"])


def remember(note: str, tool_context: ToolContext):
    """Keep a note."""
    tool_context.state["note"] = note
    return {"kept": note}


def through_an_echo(name, booking):
    return agent("a", [SEARCH, call("book", restaurant=name), "Thank you.", *booking], search, book)


def through_a_state_key(name, booking):
    return agent("a", [SEARCH, call("remember", note=name), "Thank you.", *booking], search, remember, book)


def through_an_output_key(name, booking):
    first = agent("first", [SEARCH, f"Try {name}.", "Hello."], search, output_key="pick")
    second = agent("second", ["Thank you.", *booking], book, instruction="The pick: {pick}")
    return SequentialAgent(name="chain", sub_agents=[first, second])


def through_an_agent_tool(name, booking):
    critic = agent("critic", [f"Try {name}."], instruction="You like Linden Kitchen.")
    return agent("a", [call("critic", request="Where?"), "Thank you.", *booking], AgentTool(critic), book)


def through_an_agent_tool_that_looks_it_up(name, booking):
    scout = agent("scout", [SEARCH, f"Try {name}."], search)
    return agent("a", [call("scout", request="Berlin"), "Thank you.", *booking], AgentTool(scout), book)


def through_a_hand_off(name, booking):
    booker = agent("booker", ["Thank you.", *booking], book)
    return agent("a", [SEARCH, [f"Try {name}.", transfer("booker")]], search, sub_agents=[booker])


@twins
@anywhere
@pytest.mark.parametrize(
    "build",
    [
        through_an_echo,
        through_a_state_key,
        through_an_output_key,
        through_an_agent_tool,
        through_an_agent_tool_that_looks_it_up,
        through_a_hand_off,
    ],
)
async def test_provenance_holds_in_a_later_turn(scored_spans, build, restart_at, name, label):
    booking = [call("book", restaurant=name), "Thank you."]
    await play(scored_spans, build(name, booking), ["Dinner in Berlin?", "Book it."], restart_at)
    is_unknown = restart_at and build is through_an_agent_tool_that_looks_it_up
    assert calls(scored_spans, "book")[-1] == ("unscored" if is_unknown else label)


@twins
async def test_a_replica_does_not_guess_what_code_put_into_an_earlier_prompt(scored_spans, name, label):
    facts = ["Be brief.", "We like Linden Kitchen."]
    desk = agent("a", [f"Try {name}.", f"It was {name}."], instruction=lambda context: facts.pop())
    await play(scored_spans, desk, ["Where?", "Which one?"], restart_at=1)
    assert answers(scored_spans) == [label, "unscored"]


async def test_a_new_replica_scores_no_earlier_turn(scored_spans, monkeypatch):
    seen, real = [], scoring.facts_of
    monkeypatch.setattr(scoring, "facts_of", lambda step, *more: seen.append(step) or real(step, *more))
    await play(scored_spans, agent("a", [SEARCH, "Try Linden Kitchen."] * 5, search), ["Berlin"] * 5, 4)
    assert len(scored_spans.runs) == 5
    assert len(seen) == sum(len(run.steps) for run in scored_spans.runs)


@twins
async def test_sessions_stay_within_their_memory_and_a_dropped_one_is_read_again(scored_spans, name, label):
    def menu():
        """Read the menu."""
        return {"text": "Soup of the day. " * 1000}

    scored_spans.configure(session_memory_mb=0.2)
    script = [SEARCH, f"Try {name}.", call("book", restaurant=name), "Thank you."]
    runner = runner_for(agent("a", script, search, book))
    await runner.session_service.create_session(app_name="app", user_id=USER_ID, session_id="s")
    await say(runner, "s", "Dinner in Berlin?")
    for _ in range(10):
        await converse(agent("b", [call("menu"), "Soup."], menu), ["What is there?"])
    assert len(scored_spans.runs) == 11
    sessions = instrumentor.active.engine.sessions
    assert 100_000 < sessions.size <= 200_000
    assert ("app", USER_ID, "s") not in sessions._sessions
    await say(runner, "s", "Book it.")
    assert calls(scored_spans, "book") == [label]


async def test_a_run_of_over_a_hundred_steps_scores_the_same_from_its_recording(scored_spans):
    def lookup(page: int):
        """Read a page."""
        return {"id": f"REF-{7000 + page}"}

    def cancel(ref: str):
        """Cancel one."""
        return {"status": "ok"}

    scored_spans.configure(capture_content=True)
    script = [
        step
        for page in range(45)
        for step in (call("lookup", page=page), call("cancel", ref=f"REF-{7000 + page * 7 % 50}"))
    ]
    await converse(agent("a", [*script, "REF-7001 and REF-9999 are gone."], lookup, cancel), ["Go."])
    assert len(scored_spans.runs[0].steps) > 150
    assert {"pass", "fail"} == set(calls(scored_spans, "cancel"))
    assert labels_of(rows(write_spans("run.jsonl", scored_spans.spans))) == live_labels(scored_spans)
