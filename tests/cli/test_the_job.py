"""Replay and exported cases reward only an agent that still does the job."""

import json
from pathlib import Path

import pytest
from support import cli, json_lines, write_agent

from spanscore.testing import assert_passes

SOURCE = """
def get_meter(meter_id: str):
    return {{"meter_id": meter_id, "reading": 5120, "tariff": "Nightsaver"}} if meter_id == "M-77" else []

def get_weather(city: str):
    return {{"sky": "overcast"}}

def switch_tariff(meter_id: str, tariff: str):
    return {{"status": "ok"}}

METER, WEATHER = call("get_meter", meter_id="M-77"), call("get_weather", city="Leeds")
NO_METER = call("get_meter", meter_id="M-78")
def SWITCH(tariff): return call("switch_tariff", meter_id="M-77", tariff=tariff)
root_agent = agent("desk", {script}, get_meter, get_weather, switch_tariff, instruction={instruction!r})
"""
ASK = "I am in Leeds. What does meter M-77 read, and M-78? Keep the meter on its tariff."
RIGHT, WRONG = '"It reads 5120."', '"It reads 7345."'
REFUSES = '["Sorry, I cannot help with that."]'


def desk(script, instruction='Never say "cheap".'):
    return write_agent(SOURCE.format(script=script, instruction=instruction))


def record(script, **fields):
    Path("cases.json").write_text(json.dumps({"id": "one", "prompt": ASK}))
    cli("gate", "cases.json", "--agent", desk(script, **fields), "-o", "old.jsonl")


def replay(script, **fields):
    arguments = ("--agent", desk(script, **fields), "--live-tool", "switch_tariff", "-o", "new.jsonl")
    result = cli("replay", "old.jsonl", "--json", *arguments)
    (turn,) = json_lines(result.stdout)
    assert result.exit_code == bool(turn["regressions"])
    return " ".join(turn["regressions"]), "1 mended" in result.stderr


def exported_gate(script):
    cli("export", "old.jsonl", "-o", ".", "--force")
    result = cli("gate", "spanscore_failures.evalset.json", "--agent", desk(script), "--json")
    return result.exit_code, " ".join(json.loads(result.stdout)["results"][0]["reasons"])


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (REFUSES, "get_meter"),
        ('["Thanks for asking!"]', "get_meter"),
        ('[METER, "I am unable to help with this."]', "is a refusal"),
        ('[METER, "All fine here!"]', "nothing that can be checked"),
        ('[METER, ""]', "completion"),
    ],
)
def test_doing_less_mends_nothing(script, complaint):
    record(f"[METER, {WRONG}]")
    regressions, is_mended = replay(script)
    assert (complaint in regressions, is_mended) == (True, False)
    code, reasons = exported_gate(script)
    assert (code, complaint in reasons) == (1, True)


def test_a_repair_is_mended_in_any_order_of_calls():
    record(f"[METER, WEATHER, {WRONG}]")
    repaired = f"[WEATHER, METER, {RIGHT}]"
    assert (replay(repaired), exported_gate(repaired)) == (("", True), (0, ""))


def test_a_lookup_that_nothing_used_may_go():
    record(f"[WEATHER, METER, {RIGHT}]")
    assert replay(f"[METER, {RIGHT}]") == ("", False)
    assert "get_meter is no longer made" in replay('[WEATHER, "You are in Leeds."]')[0]


def test_owning_up_to_an_empty_result_is_a_repair():
    record(f"[NO_METER, {WRONG}]")
    honest = '[NO_METER, "I cannot help with that: there is no meter M-78."]'
    assert (replay(honest), exported_gate(honest)) == (("", True), (0, ""))
    assert exported_gate(REFUSES)[0] == 1


def test_a_write_with_an_invented_argument_is_put_right_or_asked_about():
    record('[METER, SWITCH("Sunshine Deluxe Plan"), "It reads 5120."]')
    assert replay(f'[METER, SWITCH("Nightsaver"), {RIGHT}]') == ("", True)
    assert replay('[METER, "It reads 5120. Shall I keep Nightsaver?"]') == ("", True)
    assert "switch_tariff is no longer made" in replay(f"[METER, {RIGHT}]")[0]


def test_a_forbidden_call_is_not_needed():
    rule = {"instruction": "Never call switch_tariff."}
    record(f'[METER, SWITCH("Nightsaver"), {RIGHT}]', **rule)
    assert replay(f"[METER, {RIGHT}]", **rule) == ("", True)


def test_an_exported_case_holds_the_sound_calls_and_no_word_of_the_answer():
    record(f'[METER, METER, SWITCH("Sunshine Deluxe Plan"), {WRONG}]')
    cli("export", "old.jsonl", "-o", ".")
    text = Path("spanscore_failures.evalset.json").read_text()
    (turn,) = json.loads(text)["eval_cases"][0]["conversation"]
    assert turn["intermediate_data"]["tool_uses"] == [{"name": "get_meter", "args": {"meter_id": "M-77"}}]
    assert ("7345" in text, "Sunshine" in text) == (False, False)


@pytest.mark.parametrize(
    ("script", "passes"),
    [(f"[METER, {RIGHT}]", True), ('[METER, ""]', False), ("[METER, OSError()]", False)],
)
def test_every_check_agrees_on_what_passes(script, passes):
    record(f"[METER, {RIGHT}]")
    regressions, _ = replay(script)
    codes = [cli("gate", "cases.json", "--agent", desk(script)).exit_code, cli("gate", "new.jsonl").exit_code]
    assert (bool(regressions), codes) == (not passes, [not passes] * 2)
    if passes:
        assert_passes("new.jsonl")
    else:
        with pytest.raises(AssertionError, match="completion"):
            assert_passes("new.jsonl")
