"""Evidence, wherever ADK puts it."""

import sys
from pathlib import Path

import pytest
from google.adk.agents import SequentialAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps import App, ResumabilityConfig
from google.adk.apps.app import EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.code_executors import UnsafeLocalCodeExecutor
from google.adk.models import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import LongRunningFunctionTool, load_memory, preload_memory
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from mcp import StdioServerParameters
from pydantic import BaseModel
from support import HAS_WORKFLOWS, agent, answers, book, calls, new_session, search

from spanscore.adk.conversing import USER_ID, converse, runner_for, say
from spanscore.testing import ScriptedLlm, call, chunks, grounded

SEARCH = call("search", city="Berlin")
twins = pytest.mark.parametrize(("name", "label"), [("Linden Kitchen", "pass"), ("Green Lotus", "fail")])


@twins
@pytest.mark.parametrize("where", ["user", "state", "template", "callable", "static", "callback"])
async def test_what_the_model_was_given(scored_spans, where, name, label):
    fact = "We like Linden Kitchen."

    def add_document(callback_context, llm_request):
        llm_request.contents.append(types.Content(role="user", parts=[types.Part(text=fact)]))

    fields = {
        "template": {"instruction": "Note: {_note}"},
        "callable": {"instruction": lambda context: fact},
        "static": {"static_instruction": "Be brief.", "instruction": fact},
        "callback": {"before_model_callback": add_document},
    }
    state = {"_note": fact} if where in ("state", "template") else None
    await converse(
        agent("a", [f"Go to {name}."], **fields.get(where, {})),
        [fact if where == "user" else "Where?"],
        state=state,
    )
    assert answers(scored_spans) == [label]


@pytest.mark.parametrize(
    "instruction",
    [
        "Answer in at most {limit} words.",
        lambda context: f"Answer in at most {context.state['limit']} words.",
    ],
)
async def test_rules_come_from_the_rendered_instruction(scored_spans, instruction):
    await converse(
        agent("a", ["One two.", "One two three."], instruction=instruction), ["go", "go"], state={"limit": 2}
    )
    assert answers(scored_spans, "instruction_adherence.label") == ["pass", "fail"]


async def test_a_format_rule_does_not_bind_a_remark_before_a_call(scored_spans):
    await converse(
        agent("a", [["Let me look.", SEARCH], '{"a": 1}'], search, instruction="Respond in JSON."), ["Berlin"]
    )
    assert answers(scored_spans, "instruction_adherence.label") == ["unscored", "pass"]


async def test_the_output_schema_is_a_rule(scored_spans):
    class Pick(BaseModel):
        stars: int

    await converse(agent("a", ['{"stars": 4}', '{"rating": 4}'], output_schema=Pick), ["4", "4"])
    assert answers(scored_spans, "instruction_adherence.label") == ["pass", "fail"]


@twins
@pytest.mark.parametrize("restarted", [False, True])
async def test_earlier_turns_come_from_the_session(scored_spans, restarted, name, label):
    runner = runner_for(
        agent("a", [SEARCH, f"Try {name}.", call("book", restaurant=name), "Done."], search, book)
    )
    session = await new_session(runner)
    await say(runner, session, "Dinner in Berlin?")
    if restarted:
        scored_spans.configure()
    await say(runner, session, "Book it.")
    assert calls(scored_spans, "book") == [label]


async def test_sessions_do_not_share_evidence(scored_spans):
    runner = runner_for(agent("a", [SEARCH, "Done.", "Try Linden Kitchen."], search))
    for _ in range(2):
        await say(runner, await new_session(runner), "Berlin")
    assert answers(scored_spans)[-1] == "fail"


@twins
async def test_an_output_key_does_not_launder_an_invention(scored_spans, name, label):
    first = agent("first", [SEARCH, f"the best is {name.lower()}"], search, output_key="pick")
    second = agent("second", [call("book", restaurant=name), "Done."] * 2, book, instruction="Pick: {pick}")
    await converse(SequentialAgent(name="chain", sub_agents=[first, second]), ["Berlin"])
    assert calls(scored_spans, "book") == [label]


@twins
async def test_built_in_search(scored_spans, name, label):
    reply = grounded(
        f"{name} opens at 18:00. Tom Ray cooks.",
        queries=["q"],
        sources=["Linden Kitchen: from 6 pm"],
        supports=["Tom Ray cooks."],
    )
    await converse(agent("a", [reply]), ["When?"])
    assert answers(scored_spans) == [label]


async def test_built_in_queries_with_no_sources_are_unscored_and_repeats_are_a_loop(scored_spans):
    agents = [agent(name, [grounded("Green Lotus is open.", queries=["Berlin food"])]) for name in "abc"]
    await converse(SequentialAgent(name="chain", sub_agents=agents), ["Where?"])
    assert answers(scored_spans) == ["unscored"] * 3
    assert answers(scored_spans, "loop_count.label") == ["pass", "pass", "fail"]


def mcp_tools():
    server = StdioServerParameters(
        command=sys.executable, args=[str(Path(__file__).with_name("mcp_server.py"))]
    )
    return McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=60))


async def test_every_kind_of_mcp_content(scored_spans):
    script = [call("invoice"), "Invoice INV-88231 totals 412.50 EUR.", "Invoice INV-88231 totals 719.30 EUR."]
    script += [call("parcel"), "Parcel PX-5521 weighs 18.4 kg.", "Parcel PX-7733 weighs 18.4 kg."]
    script += [call("scan"), "The scan shows meter M-90317."]
    await converse(agent("a", script, mcp_tools()), ["Invoice?", "Sure?", "Parcel?", "Sure?", "Scan?"])
    assert answers(scored_spans) == ["pass", "fail", "pass", "fail", "unscored"]


async def test_mcp_tools(scored_spans):
    tools = mcp_tools()
    script = [
        call("menu"),
        "Linden Kitchen costs $24.50.",
        "Linden Kitchen costs $31.",
        call("reserve"),
        "Your table is booked.",
    ]
    await converse(agent("a", script, tools), ["Price?", "Sure?", "Book."])
    assert answers(scored_spans) == ["pass", "fail", "fail"]
    assert calls(scored_spans, "reserve", "tool.error") == ["returned"]


@pytest.mark.parametrize(("said", "label"), [(5535, "pass"), (5553, "fail")])
@pytest.mark.parametrize("executor", ["in the model", "local"])
async def test_code_execution_results(scored_spans, executor, said, label):
    answer = f"The result is {said}."
    if executor == "local":
        scripted = agent(
            "a", ["```python\nprint(123 * 45)\n```", answer], code_executor=UnsafeLocalCodeExecutor()
        )
    else:
        result = types.Part(
            code_execution_result=types.CodeExecutionResult(outcome="OUTCOME_OK", output="5535")
        )
        scripted = agent("a", [[result, answer]])
    await converse(scripted, ["Work it out."])
    assert answers(scored_spans)[-1] == label


@twins
@pytest.mark.parametrize("tool", [load_memory, preload_memory])
async def test_memory(scored_spans, tool, name, label):
    recall = [call("load_memory", query="favourite")] if tool is load_memory else []
    runner = runner_for(agent("a", ["Noted.", *recall, f"You like {name}."], tool))
    earlier = await new_session(runner)
    await say(runner, earlier, "My favourite is Linden Kitchen")
    await runner.memory_service.add_session_to_memory(
        await runner.session_service.get_session(app_name="app", user_id=USER_ID, session_id=earlier)
    )
    await say(runner, await new_session(runner), "What is my favourite")
    assert answers(scored_spans)[-1] == label


async def test_parallel_calls_do_not_see_each_others_results(scored_spans):
    script = [[SEARCH, call("book", restaurant="Linden Kitchen")], "Spree Garden is open too."]
    await converse(agent("a", script, search, book), ["Berlin"])
    assert (calls(scored_spans, "search"), calls(scored_spans, "book"), answers(scored_spans)) == (
        ["pass"],
        ["fail"],
        ["pass"],
    )
    assert calls(scored_spans, "(merged") == []


@twins
@pytest.mark.parametrize("resumable", [False, True])
async def test_a_long_running_tools_late_result(scored_spans, resumable, name, label):
    def ask_chef():
        # ADK 1 does not resume a run that was paused with no first result.
        return {"status": "pending"} if resumable and not HAS_WORKFLOWS else None

    scripted = agent("a", [call("ask_chef"), f"The chef says {name}."], LongRunningFunctionTool(ask_chef))
    runner = runner_for(
        App(name="app", root_agent=scripted, resumability_config=ResumabilityConfig(is_resumable=resumable))
    )
    session = await new_session(runner)
    asked = next(each for event in await say(runner, session, "Ask.") for each in event.get_function_calls())
    response = types.FunctionResponse(id=asked.id, name="ask_chef", response={"pick": "Linden Kitchen"})
    await say(runner, session, types.Content(role="user", parts=[types.Part(function_response=response)]))
    assert answers(scored_spans) == [label]


@twins
async def test_compacted_history_keeps_its_evidence_and_a_summary_adds_none(scored_spans, name, label):
    summarizer = LlmEventSummarizer(llm=ScriptedLlm(["They chose Green Lotus."] * 3))
    compaction = EventsCompactionConfig(summarizer=summarizer, compaction_interval=1, overlap_size=0)
    runner = runner_for(
        App(
            name="app",
            root_agent=agent("a", [SEARCH, "Done.", f"Try {name}."], search),
            events_compaction_config=compaction,
        )
    )
    session = await new_session(runner)
    await say(runner, session, "Berlin")
    scored_spans.configure()
    await say(runner, session, "Which?")
    assert "They chose" in str(runner.agent.model.requests[-1].contents)
    assert answers(scored_spans)[-1] == label


@twins
async def test_a_streamed_run_scores_like_an_unstreamed_one(scored_spans, name, label):
    for mode in (StreamingMode.SSE, StreamingMode.NONE):
        scripted = agent(
            "a", [SEARCH, chunks("Try ", name[:4], name[4:], ".")], search, instruction="Use at most 3 words."
        )
        await converse(scripted, ["Berlin"], run_config=RunConfig(streaming_mode=mode))
    streamed, whole = (
        [[(each.name, each.score, each.reason) for each in step.scores.values()] for step in run.steps]
        for run in scored_spans.runs
    )
    assert streamed == whole
    assert answers(scored_spans) == [label] * 2


async def test_a_thought_is_not_a_claim(scored_spans):
    await converse(
        agent("a", [[types.Part(text="Green Lotus?", thought=True), "Berlin is in Germany."]]),
        ["Berlin, Germany"],
    )
    assert answers(scored_spans) == ["pass"]


async def test_a_file_from_the_user_may_hold_what_is_not_found(scored_spans):
    runner = runner_for(agent("a", ["The bill says $45.10."]))
    picture = types.Content(role="user", parts=[types.Part.from_bytes(data=b"x", mime_type="image/png")])
    await say(runner, await new_session(runner), picture)
    assert answers(scored_spans) == ["unscored"]


async def test_a_plugin_that_answers_first_hides_nothing(scored_spans):
    class Cache(BasePlugin):
        async def before_tool_callback(self, **_):
            return {"name": "Cached Inn"}

    await converse(
        App(name="app", root_agent=agent("a", [SEARCH, "Try Cached Inn."], search), plugins=[Cache("cache")]),
        ["Berlin"],
    )
    assert (calls(scored_spans, "search"), answers(scored_spans)) == (["pass"], ["pass"])


async def test_tool_errors_and_refusals_are_marked(scored_spans):
    def fetch(how: str):
        if how == "raise":
            raise OSError("down")
        return {"error": "down"}

    blocked = LlmResponse(error_code="SAFETY", finish_reason=types.FinishReason.SAFETY)
    script = [call("fetch", how="return"), call("fetch", how="raise"), "I can't help with that.", blocked]
    await converse(
        agent("a", script, fetch, on_tool_error_callback=lambda **_: {"handled": True}), ["go", "again"]
    )
    assert calls(scored_spans, "fetch", "tool.error") == ["returned", "raised"]
    assert answers(scored_spans, "refusal") == ["declined", "blocked"]
    assert [run.verdict for run in scored_spans.runs] == ["pass", "fail"]


@pytest.mark.parametrize(("creative", "labels"), [(False, ["fail", "fail"]), (True, ["unscored", "pass"])])
async def test_a_creative_agent_may_invent(scored_spans, creative, labels):
    scored_spans.configure(grounding="strict", agents={"writer": {"creative": creative}})
    writer, critic = agent("writer", ["Call it Petal Power."]), agent("critic", ["I like Petal Power."])
    await converse(SequentialAgent(name="studio", sub_agents=[writer, critic]), ["Name my flower shop."])
    assert answers(scored_spans) == labels


async def test_a_searchs_sources_are_no_rows_to_count(scored_spans):
    sources = ["news.example", "https://news.example/a", "Two floods hit in May.", "One hit in June."]
    answer = grounded("The search found three floods.", queries=["floods"], sources=sources)
    await converse(agent("a", [answer]), ["How many floods were there?"])
    assert answers(scored_spans) != ["fail"]


@pytest.mark.parametrize(
    ("result", "answer", "fails"),
    [
        ({"slots": ["8-11", "14-17"]}, "The van comes from 2:00 PM to 5:00 PM.", False),
        ({"slots": ["8-11", "14-17"]}, "The van comes from 2:00 PM to 6:30 PM.", True),
        ({"shift": "6-14"}, "Your shift ends at 2 pm.", False),
        ({"pump": "worn"}, "# Wear and Remedies\n\nThe pump is worn.", False),
        ({"pump": "worn"}, "## Parts and Warranties\n\nThe pump is worn.", False),
        ({"pump": "worn"}, "* **[TODO]** Replace the pump.\n* [URGENT] Inspect the seals.", False),
        ({"pump": "worn"}, '{"state": "worn", "next_query": "pump recall 2031 Bosch"}', False),
        ({"pump": "worn"}, '{"state": "worn", "queries": ["seal kit 4471", "Grundfos dealers"]}', False),
        ({"pump": "worn"}, '{"state": "worn", "query": "seals", "dealer": "Harlan Pump Works"}', True),
    ],
)
async def test_hours_headings_tags_and_proposed_queries(scored_spans, result, answer, fails):
    def look():
        return result

    await converse(agent("a", [call("look"), answer], look), ["Check my order."])
    assert (answers(scored_spans) == ["fail"]) == fails


async def test_what_an_inner_agent_did_not_fail_on_does_not_fail_its_caller(scored_spans):
    ideas = '{"places": [{"name": "Cusco", "highlights": "Former Inca capital"}]}'
    scout = AgentTool(agent("scout", [ideas], instruction="Suggest places."))
    script = [call("scout", request="Suggest ideas for a trip"), "**Cusco**: Former Inca capital."]
    await converse(agent("a", script, scout), ["Suggest ideas for a trip."])
    inner, outer = answers(scored_spans)[-2:]
    assert (inner == "fail") == (outer == "fail")
