"""spanscore's own recordings."""

import json
import random
from pathlib import Path

import pytest
from random_agents import random_agent
from support import ROOT, agent, cli, json_lines, labels, rows, search, value, write_spans

from spanscore import Guard
from spanscore.adk.conversing import converse
from spanscore.report.rows import rows_of
from spanscore.testing import call


@pytest.mark.parametrize("seed", range(25))
async def test_a_recording_scores_exactly_as_its_live_run_did(scored_spans, seed):
    rng = random.Random(seed)
    scored_spans.configure(
        capture_content=True, guard=rng.choice([None, Guard(max_repeats=1, grounded_tools=["book"])])
    )
    await converse(
        random_agent(rng),
        ["Dinner in Berlin for 2.", "Book it.", "Thanks."],
        state={"budget": 40},
    )
    spans = scored_spans.spans + rng.sample(scored_spans.spans, 3)
    rng.shuffle(spans)
    live = [row for run in scored_spans.runs for row in rows_of(run)]
    assert rows(write_spans("a.jsonl", spans[::2]), write_spans("b.jsonl", spans[1::2])) == live != []


def test_a_version_1_recording_keeps_opening():
    assert labels(rows(ROOT / "tests/formats/recording-v1.jsonl")) == ["pass"] * 4 + ["fail"] * 2


async def test_fifty_turns_take_less_than_twice_their_content(scored_spans):
    rng, results = random.Random(0), []

    def fetch(page: int):
        results.append(
            {"rows": [{"id": rng.randrange(10**9), "text": rng.randbytes(40).hex()} for _ in range(190)]}
        )
        return results[-1]

    scored_spans.configure(capture_content=True)
    script = [turn for page in range(50) for turn in (call("fetch", page=page), "Here it is.")]
    await converse(
        agent("a", script, fetch, instruction="Be helpful. " * 200),
        ["Next page."] * 50,
        state={"profile": "x " * 5000},
    )
    added = sum(
        len(key) + len(str(each))
        for span in scored_spans.spans
        for key, each in span.attributes.items()
        if key.startswith("spanscore.")
    )
    assert len(json.dumps(results, separators=",:")) < added < 2 * len(json.dumps(results))


async def test_the_redact_hook_and_the_applications_callbacks_come_first(scored_spans):
    def fetch():
        return {"card": "4111-1111", "owner": "Secret Name"}

    scored_spans.configure(capture_content=True, redact=lambda text: text.replace("Secret", "***"))
    hide_card = {"after_tool_callback": lambda tool_response, **_: tool_response | {"card": "hidden"}}
    await converse(
        agent("a", [call("fetch"), "Ask Secret Other."], fetch, instruction="Secret rule", **hide_card),
        ["Secret wish"],
        state={"Secret": "Secret"},
    )
    written = Path(write_spans("spans.jsonl", scored_spans.spans)).read_text()
    assert "*** Name" in written
    assert "Secret" not in written
    assert "4111-1111" not in written


async def test_a_failing_redact_hook_lets_nothing_out(scored_spans, containing):
    scored_spans.configure(capture_content=True, redact=lambda text: 1 / 0)
    await converse(agent("a", ["Secret answer."]), ["Secret wish"])
    assert "Secret" not in Path(write_spans("spans.jsonl", scored_spans.spans)).read_text()


async def test_what_depends_on_a_cut_value_is_unscored(scored_spans):
    def fetch():
        return {"text": "word " * 300_000 + "Green Lotus"}

    scored_spans.configure(capture_content=True)
    await converse(agent("a", [call("fetch"), "Try Green Lotus."], fetch), ["go"])
    assert "[cut by spanscore]" in value(scored_spans.named("execute_tool")[0], "record")
    assert labels(rows(write_spans("spans.jsonl", scored_spans.spans)), kinds=["llm"]) == ["unscored"]


@pytest.mark.parametrize(
    ("is_lost", "expected"),
    [
        (lambda span, first: span.context.trace_id == first, ["unscored"]),
        (lambda span, first: span.name.startswith("execute_tool"), ["unscored", "unscored"]),
        (lambda span, first: span.name.startswith("invoke_agent"), ["fail", "fail"]),
        (lambda span, first: span.parent is None, ["fail", "fail"]),
    ],
    ids=["an earlier turn", "a tool's span", "a parent", "the root"],
)
async def test_missing_spans(scored_spans, is_lost, expected):
    scored_spans.configure(capture_content=True)
    await converse(
        agent("a", [call("search", city="Berlin"), "Try Green Lotus.", "Or Blue Lotus."], search),
        ["Berlin", "More."],
    )
    kept = [span for span in scored_spans.spans if not is_lost(span, scored_spans.spans[0].context.trace_id)]
    assert labels(rows(write_spans("spans.jsonl", kept)), kinds=["llm"]) == expected


async def test_a_session_id_that_is_used_again_is_another_session(scored_spans):
    scored_spans.configure(capture_content=True)
    for script in ([call("search", city="Berlin"), "Try Linden Kitchen."], ["Try Linden Kitchen."]):
        await converse(agent("a", script, search), ["Berlin"], session_id="s1")
    assert labels(rows(write_spans("spans.jsonl", scored_spans.spans)), kinds=["llm"]) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("old", "new", "message"), [('\\"v\\":1', '\\"v\\":2', "version 2"), ('}]}"', '"', "damaged")]
)
def test_a_record_that_cannot_be_read_says_why(berlin_recording, old, new, message):
    Path("odd.jsonl").write_text(Path(berlin_recording).read_text().replace(old, new, 1))
    result = cli("score", "odd.jsonl", "--json")
    assert (result.exit_code, message in result.stderr, bool(json_lines(result.stdout))) == (2, True, True)
