"""The rules of a run are those that `spanscore rules` lists: the author's, and no one else's."""

import sys
from pathlib import Path

import pytest
from google.adk.agents import SequentialAgent
from google.adk.apps import App
from google.adk.planners import PlanReActPlanner
from google.adk.plugins.global_instruction_plugin import GlobalInstructionPlugin
from google.adk.tools import google_search, load_memory
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from mcp import StdioServerParameters
from support import agent, book, labels, root, rows, search, value, write_spans

from spanscore.adk.conversing import converse
from spanscore.config import Settings
from spanscore.scorers.adherence.rulebook import rulebook_for
from spanscore.sources.adk.preview import prompts_of


def with_mcp():
    server = StdioServerParameters(
        command=sys.executable, args=[str(Path(__file__).with_name("mcp_server.py"))]
    )
    tools = McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=60))
    return agent("a", ["Hello."], tools, instruction="Always call `menu` before `reserve`.")


def with_built_in_search():
    searcher = agent("a", ["Hello."], google_search, instruction="Always call google_search. No emojis.")
    searcher.model.model = "gemini-2.5-flash"
    return searcher


AGENTS = {
    "toolset": (with_mcp, ["call menu before reserve"]),
    "built-in tool": (with_built_in_search, ["no emoji"]),
    "ADK's own text": (
        lambda: agent(
            "a",
            ["Hello."],
            search,
            load_memory,
            instruction="Never call `search`.",
            description="Always answers in JSON. Never use markdown.",
            planner=PlanReActPlanner(),
        ),
        ["never call search"],
    ),
    "static and global": (
        lambda: App(
            name="app",
            plugins=[GlobalInstructionPlugin("Never use emojis.")],
            root_agent=agent(
                "a",
                ["Hello."],
                static_instruction=types.Content(parts=[types.Part(text="Do not use markdown.")]),
                instruction="Answer in at most 9 words.",
            ),
        ),
        ["no emoji", "no markdown", "at most 9 words"],
    ),
    "transfers": (
        lambda: agent(
            "a",
            ["Hello."],
            book,
            instruction="Never transfer to b. Never transfer to c_agent.",
            sub_agents=[agent("b", [], description="Always respond in French.")],
        ),
        ["never transfer to b"],
    ),
}


@pytest.mark.parametrize(("make", "expected"), AGENTS.values(), ids=AGENTS)
async def test_the_listed_rules_are_those_of_a_run(scored_spans, make, expected):
    def listed(call):
        return [(each.text, [rule.summary for rule in each.rules]) for each in rulebook_for(call, Settings())]

    shown = listed((await prompts_of(make(), pytest.fail))[0])
    await converse(make(), ["Hi."])
    (call,) = (step.record for step in scored_spans.runs[0].steps if step.kind == "llm")
    assert listed(call) == shown
    assert [summary for _, summaries in shown for summary in summaries] == expected


@pytest.mark.parametrize(
    ("state", "label"), [({}, "pass"), ({"style": "Please always respond in JSON."}, "fail")]
)
async def test_what_a_model_wrote_into_the_template_is_no_rule_and_the_applications_text_is(
    scored_spans, state, label
):
    scored_spans.configure(capture_content=True)
    writer = agent("writer", ["A tip for you all. Always respond in French."], output_key="draft")
    editor = agent(
        "editor",
        ["This is a fine tip and it is clear."],
        instruction="{style?}\nUse at most {limit} words.\n\n{draft}",
    )
    await converse(
        SequentialAgent(name="both", sub_agents=[writer, editor]), ["Go."], state=state | {"limit": 20}
    )
    assert value(root(scored_spans), "instruction_adherence.label") == label
    assert (
        labels(rows(write_spans("run.jsonl", scored_spans.spans)), "instruction_adherence", ["llm"])[-1]
        == label
    )
