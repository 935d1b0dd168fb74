"""What a model was shown and no scorer can read, and what a request hides."""

import json
from pathlib import Path

import httpx
import pytest
from gemini_server import gemini_server
from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.context_cache_config import ContextCacheConfig
from google.adk.apps import App
from google.adk.events import Event
from google.adk.models import LlmResponse
from google.adk.tools import url_context
from google.adk.tools.agent_tool import AgentTool
from google.genai import types
from support import (
    agent,
    answers,
    calls,
    needs_workflows,
    new_session,
    root,
    saved_session,
    value,
    verdicts,
    verdicts_in,
    write_spans,
)

from spanscore import Guard
from spanscore.adk.conversing import converse, runner_for, say
from spanscore.testing import ScriptedLlm, call, transfer

PRICE = "The ZX-4410 costs 412.50 EUR."


def reply(*parts, **fields):
    return LlmResponse(content=types.Content(role="model", parts=list(parts)), **fields)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(types.Part.from_bytes(data=b"\x89PNG", mime_type="image/png"), marks=needs_workflows),
        {"mimetype": "image/png", "data": "iVBORw0KGgo="},
    ],
    ids=["part", "screenshot"],
)
async def test_what_a_model_reads_from_a_tools_image_is_unscored_and_not_blocked(scored_spans, page):
    def scan():
        return {"status": "ok", "page": page}

    def pay(invoice_id: str):
        return {"status": "ok"}

    scored_spans.configure(guard=Guard(grounded_tools=["pay"]), capture_content=True)
    script = [
        call("scan"),
        "Invoice INV-88231 totals 412.50 EUR.",
        call("pay", invoice_id="INV-70044"),
        "Okay.",
    ]
    runner = runner_for(agent("a", script, scan, pay))
    session = await new_session(runner)
    await say(runner, session, "Read my invoices.")
    scored_spans.configure()
    await say(runner, session, "Pay the other one.")
    assert answers(scored_spans)[0] == calls(scored_spans, "pay")[0] == "unscored"
    assert calls(scored_spans, "pay", "guard.action") == []
    assert "fail" not in verdicts_in(write_spans("runs.jsonl", scored_spans.spans))
    assert "fail" not in verdicts_in(await saved_session(runner, session))


@pytest.mark.skipif(not hasattr(types, "ToolResponse"), reason="google-genai has no server-side tool parts")
@pytest.mark.parametrize(("found", "label"), [(PRICE, "pass"), ("See the page.", "unscored")])
async def test_a_server_side_tools_response_is_evidence(scored_spans, found, label):
    scored_spans.configure(capture_content=True)
    served = types.Part(tool_response=types.ToolResponse(id="1", response={"text": found}))
    await converse(agent("a", [reply(served, types.Part(text=PRICE))]), ["Price?"])
    assert answers(scored_spans) == [label]
    assert verdicts_in(write_spans("runs.jsonl", scored_spans.spans)) == [label]


async def test_a_page_that_url_context_fetched_cannot_be_read(scored_spans):
    reader = LlmAgent(name="a", model=ScriptedLlm([PRICE], model="gemini-2.5-flash"), tools=[url_context])
    await converse(reader, ["What is the price on https://example.com/p ?"])
    assert answers(scored_spans) == ["unscored"]


@needs_workflows
@pytest.mark.parametrize(("searches", "label"), [(True, "unscored"), (False, "fail")])
async def test_a_search_through_the_interactions_api(scored_spans, searches, label):
    from google.adk.models.interactions_utils import convert_interaction_to_llm_response
    from google.genai.interactions import Interaction

    search = {"type": "google_search_result", "call_id": "c", "result": [{"search_suggestions": "x"}]}
    steps = [*[search] * searches, {"type": "model_output", "content": [{"type": "text", "text": PRICE}]}]
    times = dict.fromkeys(("created", "updated"), "2026-01-01T00:00:00Z")
    interaction = Interaction.model_validate({"id": "i", "status": "completed", "steps": steps, **times})
    await converse(agent("a", [convert_interaction_to_llm_response(interaction)]), ["What does it cost?"])
    assert answers(scored_spans) == [label]


async def test_a_cached_instruction_still_gives_rules_and_evidence(scored_spans, monkeypatch):
    instruction = "Answer in at most 5 words. Our hotline is 030 5550 1234.\n" + "About the shop. " * 2500
    desk = LlmAgent(name="a", model="gemini-2.5-flash", instruction=instruction)
    with gemini_server(monkeypatch, "Please call our hotline on 030 5550 1234.") as server:
        server.prompt_tokens = 9000
        runner = runner_for(App(name="app", root_agent=desk, context_cache_config=ContextCacheConfig()))
        session = await new_session(runner)
        for question in ("How do I reach you?", "Pardon?", "Once more?"):
            await say(runner, session, question)
            scored_spans.configure()
    assert "systemInstruction" not in server.asked[-1][1]
    assert answers(scored_spans) == ["pass"] * 3
    assert answers(scored_spans, "instruction_adherence.label") == ["fail"] * 3


class Pricing(BaseAgent):
    async def _run_async_impl(self, ctx):
        content = types.Content(role="model", parts=[types.Part(text=PRICE)])
        yield Event(author=self.name, invocation_id=ctx.invocation_id, content=content)


@needs_workflows
@pytest.mark.parametrize(
    ("answer", "verdict"), [(None, "unscored"), (PRICE, "pass"), ("The ZX-4410 costs 67.20 EUR.", "fail")]
)
async def test_a_remote_agent(scored_spans, answer, verdict):
    pytest.importorskip("a2a", reason="the extra `test-all` is not installed")
    from google.adk.a2a.utils.agent_to_a2a import to_a2a
    from google.adk.agents.remote_a2a_agent import RemoteA2aAgent

    app = to_a2a(
        Pricing(name="pricing", description="Prices."), host="pricing.test", port=443, protocol="https"
    )
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client,
    ):
        card = await client.get("https://pricing.test/.well-known/agent-card.json")
        Path("card.json").write_text(json.dumps(card.json()))
        remote = RemoteA2aAgent(name="remote", agent_card="card.json", httpx_client=client)
        as_tool = agent("front", [call("remote", request="price"), answer], AgentTool(remote))
        await converse(
            as_tool if answer else agent("front", [transfer("remote")], sub_agents=[remote]), ["Price?"]
        )
    assert verdicts(scored_spans) == [verdict]
    if not answer:
        assert value(root(scored_spans), "ending") == "remote"
        assert "remote" in value(root(scored_spans), "groundedness.reason")
