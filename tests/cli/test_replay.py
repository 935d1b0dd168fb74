"""`spanscore replay`, and the walk from a bad trace to a green gate."""

import asyncio
import json
from pathlib import Path

import pytest
from support import cli, example, json_lines, labels, rows, write_agent, write_spans

from spanscore.adk.conversing import converse
from spanscore.cli.common import load_object
from spanscore.sources.otlp.decoding import read_otlp
from spanscore.testing import ScoredSpans


def spans_in(path):
    return [span for line in json_lines(Path(path).read_text()) for span in read_otlp(line)]


def test_the_whole_loop(berlin_recording):
    assert cli("export", berlin_recording, "-o", "berlin").exit_code == 0
    cases = "berlin/spanscore_failures.evalset.json"
    assert cli("gate", berlin_recording).exit_code == 1
    assert cli("gate", cases, "--agent", example("berlin")).exit_code == 1

    replayed = cli(
        "replay",
        berlin_recording,
        "--agent",
        example("berlin_repaired"),
        "--live-tool",
        "reserve_table",
        "-o",
        "new.jsonl",
    )
    assert replayed.exit_code == 0
    assert '- reserve_table("guests":2,"restaurant":"Green Lotus Garden"' in replayed.stdout
    assert '+ reserve_table("guests":2,"restaurant":"Linden Kitchen"' in replayed.stdout
    assert "1 mended" in replayed.stderr
    assert cli("gate", "new.jsonl").exit_code == 0
    assert cli("gate", cases, "--agent", example("berlin_repaired")).exit_code == 0

    original = next(span for span in spans_in(berlin_recording) if span.parent_id is None)
    assert [link[:2] for span in spans_in("new.jsonl") for link in span.links] == [
        (original.trace_id, original.span_id)
    ]


SOURCE = """
from google.adk.agents import LoopAgent
from google.adk.tools import AgentTool

def note(text):
    with open("ran.txt", "a") as file:
        file.write(text + " ")

def fetch(city: str, tool_context):
    note("fetch")
    tool_context.state["last"] = city
    return {{"name": "Linden Kitchen"}}

def exit_loop(tool_context):
    note("exit_loop")
    tool_context.actions.escalate = tool_context.actions.skip_summarization = True
    return {{}}

scout = agent("scout", [call("fetch", city={city!r}), "It is Linden Kitchen."], fetch)
scout.after_tool_callback = lambda tool_response, **_: {{"once": tool_response}}
script = [call("scout", request="Look."), call("exit_loop"), [{answer!r}, call("exit_loop")]]
main = agent("main", script, AgentTool(scout, include_plugins=False), exit_loop)
main.instruction = "For {{guest}}, after {{last?}}."
if {keyless}:
    scout.model = main.model = "gemini-flash-latest"
root_agent = LoopAgent(name="loop", sub_agents=[main])
"""


def source(city="Berlin", answer="Go to Linden Kitchen.", keyless=False):
    return write_agent(SOURCE.format(city=city, answer=answer, keyless=keyless))


@pytest.fixture
def recording():
    with ScoredSpans(capture_content=True) as scored:
        asyncio.run(converse(load_object(source()), ["Berlin or Bonn?", "Which?"], state={"guest": "Mia"}))
        Path("ran.txt").write_text("")
        return write_spans("old.jsonl", scored.spans)


def replay(recording, agent, *options):
    result = cli("replay", recording, "--agent", agent, "--json", "-o", "new.jsonl", *options)
    return result.exit_code, json_lines(result.stdout), Path("ran.txt").read_text()


@pytest.mark.parametrize(
    ("changes", "options"), [({}, []), ({"city": " berlin"}, []), ({"keyless": True}, ["--recorded-model"])]
)
def test_tools_answer_from_the_recording_and_none_runs(recording, changes, options):
    code, turns, ran = replay(recording, source(**changes), *options)
    assert (code, ran, [turn["divergences"] for turn in turns]) == (0, "", [[], []])
    assert all(
        each["before"]["label"] == each["after"]["label"]
        for turn in turns
        for each in turn["scores"].values()
    )
    assert labels(rows("new.jsonl")) == labels(rows(recording))
    assert "For Mia, after Berlin." in Path("new.jsonl").read_text()
    assert '{\\"once\\":{\\"once' not in Path("new.jsonl").read_text()


def test_a_call_that_the_recording_lacks_diverges_and_does_not_run(recording):
    code, turns, ran = replay(recording, source(city="Bonn"))
    assert (code, ran, turns[0]["divergences"]) == (1, "", ['fetch("city":"Bonn") is not in the recording'])


def test_only_a_named_tool_runs(recording):
    code, _, ran = replay(recording, source(city="Bonn"), "--live-tool", "fetch")
    assert (code, ran) == (0, "fetch ")


def test_a_regression_exits_1(recording):
    code, turns, _ = replay(recording, source(answer="Go to Green Lotus."))
    assert (code, turns[1]["verdict"]) == (1, {"before": "pass", "after": "fail"})


def test_the_agents_own_guard_stays_in_force(berlin_recording):
    result = cli("replay", berlin_recording, "--agent", example("guarded"), "--json")
    assert json.loads(result.stdout)["divergences"] == [
        'reserve_table("restaurant":"Linden Kitchen","guests":2,"time":"19:00") is not in the recording'
    ]
    assert "spanscore.guard.action" in next(Path(".spanscore-replays").glob("*.jsonl")).read_text()


def test_a_recording_without_content_names_the_setting():
    with ScoredSpans() as scored:
        asyncio.run(converse(load_object(source()), ["Berlin"], state={"guest": "Mia"}))
        write_spans("bare.jsonl", scored.spans)
    result = cli("replay", "bare.jsonl", "--agent", source())
    assert (result.exit_code, "capture_content=True" in result.stderr) == (2, True)


def test_a_misspelt_live_tool_is_refused(berlin_recording):
    agent_file = example("berlin") / "agent.py"
    result = cli("replay", berlin_recording, "--agent", agent_file, "--live-tool", "reserve_tabel")
    assert (result.exit_code, "Did you mean 'reserve_table'" in result.stderr) == (2, True)
