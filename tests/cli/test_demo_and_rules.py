"""`spanscore demo`, `spanscore rules`, and the examples."""

import json
from pathlib import Path

import pytest
from support import cli, example, json_lines, labels, write_agent, write_chats

from spanscore.demo import REQUEST


def test_the_demo_shows_both_runs_and_says_that_the_model_is_scripted():
    result = cli("demo")
    assert (
        result.stdout.index("verdict fail")
        < result.stdout.index("Green Lotus Garden")
        < result.stdout.index("verdict pass")
    )
    assert "scripted" in result.stderr
    assert labels(json_lines(cli("demo", "--json").stdout), kinds=["workflow"]) == ["fail", "pass"]


def test_rules_shows_what_was_compiled_and_what_was_left():
    Path("spanscore.toml").write_text('[agents.a]\nrules = ["Never call `book`."]')
    agent = write_agent(
        'root_agent = agent("a", [], search, book, instruction="Be kind. If asked, use JSON. '
        'Always call search.")'
    )
    assert [(each["rules"], each["left"]) for each in json_lines(cli("rules", agent, "--json").stdout)] == [
        ([], "no rule that code can check"),
        ([], "code cannot decide its condition"),
        (["call search"], None),
        (["never call book"], None),
    ]
    assert "a: 2 of 4 directives" in cli("rules", agent).stdout


@pytest.mark.parametrize(
    ("name", "prompt", "reason"),
    [
        ("berlin", REQUEST, "Green Lotus Garden"),
        ("berlin_repaired", REQUEST, None),
        ("guarded", REQUEST, "Green Lotus Garden"),
        ("refunds", "Refund order A-1042.", "refund-limit"),
        ("parallel", "Plan a night in Lisbon.", None),
        ("loop", "Write a slogan for a bakery.", "max_iterations"),
        ("routing", "I want a refund.", None),
        ("agent_tool", "How warm is it in Oslo?", None),
        ("workflow", "Write a tagline.", None),
    ],
)
def test_each_example_runs_again_and_again(name, prompt, reason):
    cases = write_chats("cases.jsonl", [{"id": number, "prompt": prompt} for number in (1, 2)])
    results = json.loads(cli("gate", cases, "--agent", example(name), "--json").stdout)["results"]
    assert [(each["label"], (reason or "") in str(each["reasons"])) for each in results] == [
        ("fail" if reason else "pass", True)
    ] * 2


def test_the_examples_use_gemini_when_a_key_is_set(monkeypatch):
    from spanscore.cli.agents import load_agent

    monkeypatch.setenv("GOOGLE_API_KEY", "unused")
    assert load_agent(str(example("berlin"))).sub_agents[0].model.startswith("gemini")
