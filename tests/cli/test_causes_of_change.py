"""What a change came with, in `drift`, `compare` and `--by`."""

import json
import random
from pathlib import Path

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from support import (
    agent,
    chat,
    cli,
    json_lines,
    metric_points,
    rows,
    search,
    values,
    write_chats,
    write_spans,
)

from spanscore.adk.conversing import converse
from spanscore.drift.rates import Rate, as_independent, chance_of_flips, chance_of_rise
from spanscore.testing import ScoredSpans, call


def session(name, is_bad, tool="count", instruction="Count.", turns=1, **fields):
    turn = "U: How many?", (tool, {}, {"parcels": 15}), f"A: There are {71 if is_bad else 15} parcels."
    return chat(*turn * turns, instruction=instruction) | {"id": name, "model": "old"} | fields


def period(name, pick, count=300):
    """`pick` gives a session's rate of failure and its fields."""
    rng, chats = random.Random(name), []
    for at in range(count):
        rate, fields = pick(at % 2)
        chats.append(session(f"{name}{at}", rng.random() < rate, **fields))
    return write_chats(f"{name}.jsonl", chats)


def came_with(old, new):
    drift, compare = cli("drift", "--baseline", old, new, "--json"), cli("compare", old, new, "--json")
    assert (drift.exit_code, compare.exit_code) == (1, 1)
    (change,) = (each for each in json_lines(drift.stdout) if each["status"] == "drift")
    found = change["came_with"], json.loads(compare.stdout)["scores"]["groundedness"]["came_with"]
    assert [each["field"] for each in found[0]] == [each["field"] for each in found[1]]
    return found[0]


@pytest.mark.parametrize(
    ("change", "field", "value"),
    [
        ({"model": "new"}, "model", "new"),
        ({"metadata": {"service.version": "2.0"}}, "release", "2.0"),
        ({"tool": "tally"}, "tool", "tally"),
    ],
)
def test_what_half_of_the_traffic_moved_to_is_named(change, field, value):
    old, new = (
        period("old", lambda _: (0.05, {})),
        period("new", lambda half: (0.6, change) if half else (0.05, {})),
    )
    (named,) = came_with(old, new)
    assert (named["field"], named["value"], named["before"]) == (field, value, None)
    assert named["after"]["rate"] > 0.5 > 0.1 > named["others"]["rate"]
    assert [int(each[3:]) % 2 for each in named["examples"]] == [1, 1, 1]


def test_a_full_rollout_is_named_also_against_a_saved_baseline():
    old, new = period("old", lambda _: (0.05, {})), period("new", lambda _: (0.4, {"instruction": "Guess."}))
    assert [each["field"] for each in came_with(old, new)] == ["prompt"]
    cli("drift", "--baseline", old, "--save-baseline", "saved.json")
    assert '  prompt "' in cli("drift", "--baseline", "saved.json", new).stdout


def test_a_tool_that_was_always_weak_is_not_blamed_for_a_general_rise():
    def pick(rise):
        return lambda half: (0.3 + rise, {"tool": "tally"}) if half else (0.02 + rise, {})

    old, new = period("old", pick(0), 600), period("new", pick(0.35))
    assert [each["field"] for each in came_with(old, new)] == []
    assert "Nothing stands out" in cli("drift", "--baseline", old, new).stdout
    assert "Nothing stands out" in cli("compare", old, new).stdout


def cases(name, bad, count=20, **fields):
    return write_chats(name, [session(f"case{at}", at in bad, **fields) for at in range(count)])


@pytest.mark.parametrize(
    ("bad", "code", "status"), [(range(2), 0, "no clear change"), (range(8), 1, "worse")]
)
def test_paired_cases_flip_and_only_many_flips_are_beyond_chance(bad, code, status):
    result = cli("compare", cases("old", [19]), cases("new", [*bad, 19]), "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["scores"]["groundedness"]["status"]) == (code, status)
    assert [(each["session"], each["new"]) for each in found["flips"]] == [
        (f"case{at}", "fail") for at in bad
    ]
    assert cli("compare", "new", "old").exit_code == 0


def test_causes_that_come_and_go_are_listed():
    loop = write_chats("loop", [chat("U: Go.", *[("count", {}, {"parcels": 15})] * 3, "A: 15 parcels.")])
    found = json.loads(cli("compare", cases("old", [0], 1), loop, "--json").stdout)
    assert [[each["score"] for each in found[f"{key}_causes"]] for key in ("new", "vanished")] == [
        ["loop_count"],
        ["groundedness"],
    ]


def test_one_long_bad_session_is_no_proof():
    old = write_chats("old", [session(f"a{at}", False) for at in range(10)])
    new = write_chats(
        "new", [*(session(f"b{at}", False) for at in range(9)), session("long", True, turns=30)]
    )
    assert cli("compare", old, new).exit_code == 0


def test_a_recordings_text_stays_text_in_markdown():
    name = "a|b\\| `x` @team <b>\n#"
    old, new = (write_chats(str(bad), [session(name, bad)]) for bad in (False, True))
    assert (
        r"| `` a\|b\| `x` @team <b>\n# `` | 1 | pass → fail |"
        in cli("compare", old, new, "--markdown").stdout
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["none"], "none has no run"),
        (["old", "--by", "finding"], "Only `score`"),
        (["old", "--json", "--markdown"], "either"),
    ],
)
def test_what_cannot_be_compared_exits_2(arguments, cause):
    result = cli("compare", cases("old", []), *arguments)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_by_splits_each_command():
    old = period("old", lambda half: (0.05, {"region": ["eu", "us"][half]}))
    new = period("new", lambda half: ([0.05, 0.7][half], {"region": ["eu", "us"][half]}))
    drift = json_lines(cli("drift", "--baseline", old, new, "--by", "region", "--json").stdout)
    assert [each["by"] for each in drift if each["status"] == "drift"] == [None, {"region": "us"}]
    groups = json.loads(cli("compare", old, new, "--by", "region", "--json").stdout)["groups"]
    assert [each["scores"]["verdict"]["status"] for each in groups] == ["no clear change", "worse"]
    assert {row["by"]["region"] for row in rows(new, "--by", "region")} == {"eu", "us"}
    assert "A number is in no evidence." in cli("score", new, "--by", "finding", "--worst", 0).stdout
    assert "No run has a value for regoin" in cli("score", new, "--by", "regoin").stderr


def by_user(context):
    return f"Help {context.state['name']}."


async def test_a_live_run_says_what_it_ran_with_and_so_does_its_recording(monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "service.version=1.4,region=eu")
    reader, script = InMemoryMetricReader(), [call("search", city="Berlin"), "Try Linden Kitchen."]
    with ScoredSpans(capture_content=True, meter_provider=MeterProvider([reader])) as scored:
        for instruction in ("Help {name}.", "Assist {name}.", by_user):
            for name in ("Ada", "Bo"):
                await converse(
                    agent("a", script, search, instruction=instruction), ["Berlin"], state={"name": name}
                )
        await converse(agent("a", ["Hello."], instruction="Help."), ["Hi."])
        points = metric_points(reader, "spanscore.runs") if scored.spans else []
    prompts = values(scored.spans, "prompt.hash")[:12]
    assert [len(set(prompts[at : at + 4])) for at in (0, 4, 8)] + [len(set(prompts))] == [1, 1, 1, 3]
    assert (len(values(scored.spans, "tools.hash")), set(values(scored.spans, "release"))) == (12, {"1.4"})
    assert {
        (each.attributes["gen_ai.request.model"], each.attributes["service.version"]) for each in points
    } == {("scripted", "1.4")}
    recording = write_spans("spans.jsonl", scored.spans)
    assert {row["by"]["prompt"] for row in rows(recording, "--by", "prompt")} > set(prompts)
    for field, value in [
        ("release", "1.4"),
        ("model", "scripted"),
        ("region", "eu"),
        ("gen_ai.agent.name", "a"),
    ]:
        assert {row["by"][field] for row in rows(recording, "--by", field)} == {value}


def test_a_row_has_its_findings_and_its_message():
    (row,) = (each for each in rows(cases("one", [0], 1)) if each["findings"])
    (finding,) = row["findings"]
    said = json.loads(Path("one").read_text())["messages"][row["message_index"]]["content"]
    assert said[finding["start"] : finding["end"]] == finding["value"] == "71"


def test_the_statistics_match_worked_examples():
    assert chance_of_rise(Rate(1, 4), Rate(3, 4)) == pytest.approx(17 / 70)
    assert chance_of_flips(8, 2) == pytest.approx(56 / 1024)
    assert Rate(10, 100).interval() == pytest.approx((0.0552, 0.1744), abs=1e-4)
    assert as_independent([Rate(5, 5), *[Rate(0, 5)] * 9]) == pytest.approx(Rate(1, 10))
