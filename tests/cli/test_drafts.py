"""`spanscore rules --draft`, through the real google-genai client and a loopback server."""

import json
from pathlib import Path

import pytest
from gemini_server import gemini_server
from support import chat, cli, json_lines, write_agent, write_chats

INSTRUCTION = 'Always call search before book. Only book in "Mitte"\\\\, never elsewhere. Be kind.'
DRAFTS = [
    {"directive": 1, "name": "mitte", "tool": "book", "require": 'args.restaurant.startsWith("Linden")'},
    {"directive": 2, "name": "mitte", "when": "state.rude", "require": "!text.contains('\"\\n[x]')"},
    {"directive": 1, "name": "broken", "tool": "book", "require": "args.restaurant =="},
    {"directive": 1, "name": "no-tool", "tool": "cancel", "require": "true"},
    {
        "directive": 1,
        "name": "no-earlier-tool",
        "tool": "book",
        "require": 'calls.exists(c, c.name == "ask")',
    },
    {"directive": 1, "name": "no-argument", "tool": "book", "require": 'args["city"] == "Berlin"'},
    {
        "directive": 1,
        "name": "no-earlier-argument",
        "require": 'calls.all(c, c.name != "search" || c.args.day)',
    },
    {"directive": 9, "name": "no-directive", "require": "true"},
]


@pytest.fixture
def gemini(monkeypatch):
    with gemini_server(monkeypatch, json.dumps({"checks": DRAFTS})) as server:
        yield server


@pytest.fixture
def desk():
    return write_agent(f"root_agent = agent('desk', [], search, book, instruction='{INSTRUCTION}')")


def draft(desk, *more):
    return cli("rules", desk, "--draft", "--model", "gemini-2.5-flash", *more)


def test_sound_drafts_become_settings_and_the_others_are_dropped_with_their_cause(gemini, desk):
    result = draft(desk)
    asked = json.loads(gemini.asked[0][1]["contents"][0]["parts"][0]["text"].splitlines()[1])
    assert list(asked["directives"].values())[1:] == ["Be kind."]
    assert "restaurant" in asked["tools"]["book"]["parameters"]["properties"]
    for cause in (
        "column 19",
        "no tool cancel",
        "no tool ask",
        "city is no argument of book",
        "day is no",
        "directive 9",
    ):
        assert cause in result.stderr
    Path("spanscore.toml").write_text(result.stdout)
    listed = [each["rules"] for each in json_lines(cli("rules", desk, "--json").stdout)]
    assert (result.exit_code, listed) == (
        0,
        [["call search before book"], ["check mitte"], ["check mitte-2"]],
    )
    assert (draft(desk).stdout, len(gemini.asked)) == ("", 1)


def test_each_draft_says_how_often_it_would_fire(gemini, desk):
    names = ("Linden Kitchen", "Spree Garden", "Green Lotus")
    chats = [
        chat("U: Book.", ("book", {"restaurant": name}, "ok"), "A: Done.") | {"id": name} for name in names
    ]
    assert draft(desk, write_chats("runs.jsonl", chats), "-o", "drafts.toml").exit_code == 0
    written = Path("drafts.toml").read_text()
    assert "Fires on 2 of 3 recorded calls, and cannot be evaluated on 0." in written
    assert "Fires on 0 of 3 recorded answers, and cannot be evaluated on 3." in written
    again = draft(desk, "-o", "drafts.toml")
    assert (again.exit_code, Path("drafts.toml").read_text()) == (2, written)


@pytest.mark.parametrize(
    ("reply", "cause"), [(403, "ClientError"), ("Sure!", "not the JSON"), ("block", "SAFETY")]
)
def test_a_model_that_gives_no_drafts_is_an_error(gemini, desk, reply, cause):
    gemini.replies = [reply]
    result = draft(desk)
    assert (result.exit_code, result.stdout, cause in result.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--draft"], "needs --model"),
        (["--model", "x"], "go with --draft"),
        (["--draft", "--model", "x"], "Unknown model"),
    ],
)
def test_options_that_do_not_fit(desk, options, cause):
    result = cli("rules", desk, *options)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_settings_that_have_no_effect_are_pointed_out(desk):
    Path("spanscore.toml").write_text(
        '[agents.desk]\nignore_rules = ["before BOOK", "in French"]\n'
        'checks = [{name = "a", tool = "cancel", require = "true"}]'
    )
    result = cli("rules", desk, "--json")
    assert json_lines(result.stdout)[0]["left"] == "switched off by ignore_rules"
    assert result.stderr.splitlines() == [
        "The check a is on cancel, which is no tool of desk.",
        "'in French' in ignore_rules of desk switches off no rule.",
    ]
