"""`routing` holds an agent to the plan in its state."""

import pytest
from google.adk.agents import SequentialAgent
from google.adk.tools import ToolContext
from support import agent, labels, root, rows, value, write_spans

from spanscore.adk.conversing import converse
from spanscore.testing import call, transfer

PLAN = ["measure", "quote", "billing"]


def measure():
    return {"area": 12}


def quote():
    return {"price": 300}


def chat():
    return "ok"


def replan(steps: list[str], tool_context: ToolContext):
    tool_context.state["steps"] = steps


def desk(*script):
    others = [agent(name, ["Done."]) for name in ("billing", "legal")]
    return agent("desk", [*script, "Done."], measure, quote, chat, replan, sub_agents=others)


@pytest.fixture
def planned(scored_spans, tmp_path):
    (tmp_path / "spanscore.toml").write_text('[agents.desk]\nplan = "steps"')
    scored_spans.configure(capture_content=True)
    return scored_spans


@pytest.mark.parametrize(
    ("script", "label", "reason"),
    [
        (
            [call("measure"), call("chat"), call("measure"), call("quote"), transfer("billing")],
            "pass",
            "Follows",
        ),
        ([[call("measure"), call("quote")]], "pass", "Follows"),
        ([call("measure")], "pass", "Follows"),
        ([call("quote"), call("measure")], "fail", '"quote" was taken before step 1, "measure"'),
        ([call("measure"), transfer("billing")], "fail", '"billing" was taken before step 2, "quote"'),
        ([call("measure"), transfer("legal")], "fail", '"legal" was transferred to, and is not in the plan'),
        ([call("replan", steps=["quote", "legal"]), call("quote"), transfer("legal")], "pass", "Follows"),
        ([call("measure"), call("replan", steps=["chat", "measure"])], "pass", "Follows"),
        ([call("quote"), call("replan", steps=["quote"])], "fail", "before step 1"),
        ([call("chat")], "unscored", "No planned step"),
    ],
)
async def test_each_step_is_judged_by_the_plan_as_it_stood(planned, script, label, reason):
    await converse(desk(*script), ["A new floor."], state={"steps": PLAN})
    assert value(root(planned), "routing.label") == label
    assert reason in value(planned.named("invoke_agent desk")[0], "routing.reason")
    assert labels(rows(write_spans("run.jsonl", planned.spans)), "routing", ["agent"])[0] == label


@pytest.mark.parametrize(
    ("state", "reason"), [({}, "no plan under 'steps' yet"), ({"steps": "Do what seems best."}, "no list")]
)
async def test_without_a_readable_plan_it_is_unscored(planned, state, reason):
    await converse(desk(call("quote")), ["Go."], state=state)
    assert value(root(planned), "routing.label") == "unscored"
    assert reason in value(root(planned), "routing.reason")


@pytest.mark.parametrize(
    "written",
    [
        '```json\n["measure", "quote"]\n```',
        "1. measure\n2. quote",
        "measure -> quote",
        '{"steps": [{"tool": "measure"}, {"tool": "quote"}]}',
    ],
)
async def test_a_plan_that_a_model_wrote(planned, written):
    planner = agent("planner", [written], output_key="steps")
    await converse(SequentialAgent(name="both", sub_agents=[planner, desk(call("quote"))]), ["Go."])
    assert value(root(planned), "routing.label") == "fail"


async def test_a_plan_may_take_several_turns(planned):
    await converse(desk(call("measure"), "Twelve.", call("quote")), ["Go.", "Go on."], state={"steps": PLAN})
    assert [value(root(planned, turn), "routing.label") for turn in (0, 1)] == ["pass", "pass"]


async def test_a_workflow_is_held_to_the_order_of_its_agents(planned):
    flow = SequentialAgent(name="desk", sub_agents=[agent("legal", ["A."]), agent("billing", ["B."])])
    await converse(flow, ["Go."], state={"steps": ["billing", "legal"]})
    assert '"legal" was taken before step 1' in value(root(planned), "routing.reason")
