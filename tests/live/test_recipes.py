"""Each shape of the classic agents, with a failing run and a passing twin."""

import pytest
from google.adk.agents import LoopAgent, ParallelAgent, SequentialAgent
from google.adk.tools import AgentTool, exit_loop
from support import agent, answers, book, calls, root, search, value, values

from spanscore.adk.conversing import converse
from spanscore.report.summary import Summary
from spanscore.testing import call, transfer

SEARCH = call("search", city="Berlin")
twins = pytest.mark.parametrize(("name", "label"), [("Linden Kitchen", "pass"), ("Green Lotus", "fail")])


@twins
async def test_a_sequence_names_the_first_step_that_failed(scored_spans, name, label):
    steps = [
        agent("find", [SEARCH, "Done."], search),
        agent("pick", [f"Take {name}."]),
        agent("act", [call("book", restaurant=name), "Done."], book),
    ]
    await converse(SequentialAgent(name="chain", sub_agents=steps), ["Berlin"])
    chain = scored_spans.named("invoke_agent chain")[0]
    assert (value(chain, "groundedness.label"), value(root(scored_spans), "verdict")) == (label, label)
    assert value(chain, "first_failure") == ("pick > model" if label == "fail" else None)


@pytest.mark.parametrize(("said", "label"), [("Berlin it is.", "pass"), ("Try Linden Kitchen.", "fail")])
async def test_a_branch_has_its_own_evidence_and_the_merge_has_all(scored_spans, said, label):
    def weather():
        return {"sky": "clear"}

    branches = [agent(f"food{n}", [SEARCH, "Done."], search) for n in range(3)]
    late = agent("late", [call("weather"), call("weather"), said], weather)
    merge = agent("merge", ["Try Spree Garden."])
    await converse(
        SequentialAgent(
            name="all", sub_agents=[ParallelAgent(name="fan", sub_agents=[*branches, late]), merge]
        ),
        ["Berlin"],
    )
    assert calls(scored_spans, "search", "loop_count.score") == [1, 1, 1]
    assert value(scored_spans.named("invoke_agent late")[0], "groundedness.label") == label
    assert answers(scored_spans)[-1] == "pass"


def refine(passes, *, exits, limit):
    writer = agent(
        "writer",
        [f"draft {'x' * n}" + " long" * (n == 1) for n in range(passes)],
        instruction="Use at most 2 words.",
    )
    critic = agent("critic", ["again"] * (passes - 1) + [call("exit_loop") if exits else "again"], exit_loop)
    return LoopAgent(name="refine", sub_agents=[writer, critic], max_iterations=limit)


@pytest.mark.parametrize(
    ("exits", "exit", "label"), [(True, "completed", "pass"), (False, "max_iterations", "fail")]
)
async def test_a_loop_on_its_last_pass(scored_spans, exits, exit, label):
    await converse(refine(3, exits=exits, limit=3), ["Write."])
    loop, passes = scored_spans.named("invoke_agent refine")[0], scored_spans.named("invoke_agent writer")
    assert [value(loop, f"loop.{key}") for key in ("iterations", "limit", "exit")] == [3, 3, exit]
    assert value(loop, "loop_count.label") == value(root(scored_spans), "loop_count.label") == label
    assert values(passes, "loop.iteration") == [1, 2, 3]
    assert values(passes, "instruction_adherence.label") == ["pass", "fail", "pass"]


@pytest.mark.parametrize(("passes", "label"), [(2, "pass"), (8, "fail")])
async def test_more_passes_than_expected_fail(scored_spans, passes, label):
    scored_spans.configure(agents={"refine": {"expected_iterations": 2}})
    await converse(refine(passes, exits=True, limit=None), ["Write."])
    assert value(root(scored_spans), "loop_count.label") == label


async def test_a_loop_that_raises_says_so(scored_spans):
    with pytest.raises(OSError, match="down"):
        await converse(LoopAgent(name="refine", sub_agents=[agent("a", ["x", OSError("down")])]), ["go"])
    assert values(scored_spans.spans, "loop.exit") == ["error"]


def desk(script, billing=("Done.",)):
    return agent("desk", script, sub_agents=[agent("billing", billing), agent("sales", ["Done."])])


async def test_a_transfer_is_unscored_without_an_expected_route(scored_spans):
    await converse(desk([transfer("billing")]), ["Refund."])
    span = scored_spans.named("invoke_agent desk")[0]
    assert (value(span, "routing.label"), value(span, "routing.target")) == ("unscored", "billing")


async def test_a_transfer_to_nobody_fails(scored_spans):
    with pytest.raises(ValueError, match="legal"):
        await converse(desk([transfer("legal")]), ["Sue."])
    assert value(root(scored_spans), "routing.label") == "fail"


@pytest.mark.parametrize(("work", "label"), [([], "fail"), ([SEARCH], "unscored")])
async def test_a_hand_back_with_no_progress_fails(scored_spans, work, label):
    billing = agent("billing", [*work, transfer("desk")], search)
    await converse(agent("desk", [transfer("billing"), "Done."], sub_agents=[billing]), ["Berlin"])
    assert value(root(scored_spans), "routing.label") == label


async def test_transfers_back_and_forth_are_a_loop(scored_spans):
    await converse(desk([transfer("billing")] * 2 + ["Done."], [transfer("desk")] * 2), ["Refund."])
    assert calls(scored_spans, "transfer", "loop_count.label") == ["pass", "pass", "pass", "fail"]


async def test_expected_routes_are_scored_as_classification(scored_spans):
    scored_spans.configure(expected_route=lambda step, run: "billing")
    for turn in (transfer("billing"), transfer("sales"), "I will do it myself."):
        await converse(desk([turn]), ["Refund."])
    summary = Summary()
    summary.add_session(scored_spans.runs)
    assert values(scored_spans.named("invoke_agent desk"), "routing.label") == ["pass", "fail", "fail"]
    assert summary.routes == {("billing", "billing"): 1, ("billing", "sales"): 1, ("billing", "desk"): 1}
    assert summary.routing_accuracy == pytest.approx(1 / 3)


@twins
@pytest.mark.parametrize("include_plugins", [True, False])
async def test_an_agent_tools_steps_are_scored_once_and_are_evidence(
    scored_spans, include_plugins, name, label
):
    inner = AgentTool(agent("scout", [SEARCH, f"Try {name}."], search), include_plugins=include_plugins)
    await converse(
        agent("a", [call("scout", request=f"Is {name} in Berlin?"), f"Go to {name}."], inner),
        ["Berlin"],
        session_id="outer",
    )
    assert answers(scored_spans) == [label, label]
    assert calls(scored_spans, "search") == ["pass"]
    assert values(scored_spans.spans, "verdict") == [label]
    assert [run.session_id for run in scored_spans.runs] == ["outer"]
