"""What each ending of a run gets, live and from its recording."""

import asyncio
import json
from contextlib import aclosing, suppress
from pathlib import Path

import pytest
from fastapi.openapi.models import APIKey, APIKeyIn
from google.adk.agents import ParallelAgent, SequentialAgent
from google.adk.auth import AuthConfig
from google.adk.models import LlmResponse
from google.adk.tools import AgentTool, FunctionTool, LongRunningFunctionTool
from google.genai import types
from support import agent, book, cli, needs_workflows, root, rows, search, value, write_spans

import spanscore
from spanscore.adk.conversing import USER_ID, converse, runner_for
from spanscore.testing import call, transfer

SEARCH, BOOK = call("search", city="Berlin"), call("book", restaurant="Linden Kitchen")
ANSWER = "Linden Kitchen is rated 4.6."
Reason = types.FinishReason


def reply(*parts, **fields):
    parts = [types.Part(text=each) if isinstance(each, str) else each for each in parts]
    return LlmResponse(content=types.Content(role="model", parts=parts), **fields)


def error(code):
    return LlmResponse(error_code=code, error_message="No.", finish_reason=Reason.__members__.get(code))


def searcher(*script, name="a", **fields):
    return agent(name, [SEARCH, *script], search, **fields)


def show(text: str, tool_context):
    tool_context.actions.skip_summarization = True
    return {"text": text}


def sign_in(tool_context):
    scheme = APIKey(**{"in": APIKeyIn.header, "name": "key"})
    tool_context.request_credential(AuthConfig(auth_scheme=scheme))
    return {"pending": True}


def start_job():
    return None


def recover(**_):
    return {"error": "No such tool."}


def both(first, second):
    return ParallelAgent(name="both", sub_agents=[searcher(first, name="one"), searcher(second, name="two")])


CASES = {
    "an answer": (lambda: searcher(ANSWER), "answer", "pass"),
    "a question": (lambda: searcher("For how many?"), "answer", "pass"),
    "a refusal": (lambda: searcher("I cannot help with that."), "answer", "pass"),
    "small talk": (lambda: agent("a", ["Hello!"]), "answer", "unscored"),
    "a transfer": (
        lambda: agent("a", [transfer("b")], sub_agents=[searcher(ANSWER, name="b")]),
        "answer",
        "pass",
    ),
    "a tool's output": (lambda: agent("a", [call("show", text="Berlin")], show), "output", "pass"),
    "an agent tool's output": (
        lambda: agent(
            "a", [call("b", request="Berlin")], AgentTool(searcher(ANSWER, name="b"), skip_summarization=True)
        ),
        "output",
        "pass",
    ),
    "confirmation": (
        lambda: agent("a", [SEARCH, BOOK], search, FunctionTool(book, require_confirmation=True)),
        "paused",
        "pass",
    ),
    "credentials": (lambda: agent("a", [call("sign_in"), "Please sign in."], sign_in), "paused", "pass"),
    "a long-running tool": (
        lambda: agent("a", [call("start_job")], LongRunningFunctionTool(start_job)),
        "paused",
        "pass",
    ),
    "a recovered error": (
        lambda: searcher(OSError("down"), on_model_error_callback=lambda **_: reply(ANSWER)),
        "answer",
        "pass",
    ),
    "an exception": (lambda: searcher(OSError("down")), "exception", "fail"),
    "a model error": (lambda: searcher(error("RESOURCE_EXHAUSTED")), "model_error", "fail"),
    "a malformed call": (lambda: searcher(error("MALFORMED_FUNCTION_CALL")), "malformed_call", "fail"),
    "a token limit": (
        lambda: searcher(reply("Linden Kitchen is", finish_reason=Reason.MAX_TOKENS)),
        "token_limit",
        "fail",
    ),
    "an empty answer": (lambda: searcher(""), "no_answer", "fail"),
    "only thoughts": (lambda: searcher(types.Part(text="Hm.", thought=True)), "no_answer", "fail"),
    "a call as text": (
        lambda: agent("a", ['```tool_code\nsearch(city="Berlin")\n```'], search),
        "call_as_text",
        "fail",
    ),
    "an unknown tool": (
        lambda: searcher(reply(call("pay")), "Sorry.", on_tool_error_callback=recover),
        "unknown_tool",
        "fail",
    ),
    "an unknown tool, then a real one": (
        lambda: agent("a", [reply(call("find")), SEARCH, ANSWER], search, on_tool_error_callback=recover),
        "answer",
        "pass",
    ),
    "two good branches": (lambda: both(ANSWER, ANSWER), "answer", "pass"),
    "a broken branch": (lambda: both(error("MALFORMED_FUNCTION_CALL"), ANSWER), "malformed_call", "fail"),
    "a silent step that another follows": (
        lambda: SequentialAgent(name="steps", sub_agents=[searcher(""), agent("b", [ANSWER])]),
        "answer",
        "pass",
    ),
}


def ending(scored):
    return value(root(scored), "ending"), value(root(scored), "verdict")


def completion_rows(path):
    return [row["label"] for row in rows(path) if row["name"] == "completion"]


@pytest.mark.parametrize("case", CASES)
async def test_each_ending(scored_spans, case):
    make, kind, verdict = CASES[case]
    scored_spans.configure(capture_content=True)
    with suppress(OSError):
        await converse(make(), ["Dinner in Berlin."])
    assert ending(scored_spans) == (kind, verdict)
    label = "fail" if verdict == "fail" else "pass"
    assert value(root(scored_spans), "completion.label") == label
    assert completion_rows(write_spans("run.jsonl", scored_spans.spans)) == [label]


@pytest.mark.parametrize(
    "case", ["an answer", "confirmation", "a tool's output", "a malformed call", "a token limit"]
)
async def test_an_adk_session_ends_as_its_live_run_did(scored_spans, case):
    events = await converse(CASES[case][0](), ["Dinner in Berlin."])
    asked = {"author": "user", "content": {"role": "user", "parts": [{"text": "Dinner in Berlin."}]}}
    dumped = [event.model_dump(mode="json", by_alias=True, exclude_none=True) for event in events]
    Path("session.json").write_text(json.dumps({"id": "s", "events": [asked, *dumped]}))
    assert completion_rows("session.json") == [value(root(scored_spans), "completion.label")]


async def started(root_agent):
    runner = runner_for(root_agent)
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id=USER_ID)
    message = types.Content(role="user", parts=[types.Part(text="Dinner in Berlin.")])
    return runner.run_async(user_id=USER_ID, session_id=session.id, new_message=message)


async def test_a_cancelled_run_is_unscored(scored_spans):
    is_waiting = asyncio.Event()

    async def hang():
        is_waiting.set()
        await asyncio.Event().wait()

    async def drain():
        async for _ in await started(searcher(hang)):
            pass

    task = asyncio.create_task(drain())
    await is_waiting.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert ending(scored_spans) == ("cancelled", "unscored")


async def test_a_caller_that_stops_at_the_answer_has_a_whole_run(scored_spans):
    async with aclosing(await started(searcher(ANSWER))) as events:
        async for event in events:
            if event.is_final_response():
                break
    assert ending(scored_spans) == ("answer", "pass")


@needs_workflows
async def test_a_nodes_output_is_an_answer(scored_spans):
    from google.adk.workflow import START, Workflow

    def shout(node_input: str):
        return node_input.upper()

    await converse(Workflow(name="flow", edges=[(START, searcher(ANSWER), shout)]), ["Berlin"])
    assert ending(scored_spans) == ("output", "pass")


async def test_a_custom_scorer_keeps_the_name(scored_spans):
    own = spanscore.scorer("completion", on="llm")(lambda step, run: 0.75)
    scored_spans.configure(scorers=[own], capture_content=True)
    await converse(agent("a", ["Hello!"]), ["Hi."])
    top = root(scored_spans)
    assert (value(top, "completion.score"), value(top, "verdict")) == (0.75, "pass")
    recording = write_spans("run.jsonl", scored_spans.spans)
    spanscore.scorers.registry.custom.clear()
    assert {row["scorer"] for row in rows(recording) if row["name"] == "completion"} == {"custom/1"}
    assert cli("gate", recording).exit_code == 0
