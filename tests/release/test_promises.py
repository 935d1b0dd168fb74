"""What was written against release 31cd2d5 still runs, and what it stored still opens.

That release wrote or read each file here. `surface.json` and `telemetry.json` are what `surface.py` and
`program.py` print with it installed, and `api/` has its public names. Add to them, and never change them.
"""

import json
import runpy
import shutil
from pathlib import Path

import griffe
from support import ROOT, chat, cli, example, json_lines, rows, run_python, write_chats

import spanscore
from spanscore.config import load_settings
from spanscore.testing import ScoredSpans, ScriptedLlm

HERE = Path(__file__).parent


def released(name):
    return set(json.loads((HERE / name).read_text()))


def test_no_public_name_or_signature_has_broken():
    old, new = (griffe.load("spanscore", search_paths=[path]) for path in (HERE / "api", ROOT / "src"))
    assert old["testing.call"].is_function
    # Source code does not show every field, so those are looked for on real objects below.
    breaks = [each for each in griffe.find_breaking_changes(old, new) if not _is_a_field(each, old)]
    assert [each.explain() for each in breaks] == []
    step = spanscore.Step("tool", "price")
    samples = (
        step,
        spanscore.Run(steps=[step]),
        spanscore.Score(),
        spanscore.Guard(max_repeats=1),
        ScriptedLlm([]),
        ScoredSpans(),
    )
    for each in samples:
        name = type(each).__name__
        fields = old[name if name in old.members else f"testing.{name}"].attributes
        assert fields and [field for field in fields if not hasattr(each, field)] == []


def _is_a_field(breakage, old):
    *_, owner, name = breakage.obj.path.split(".")
    classes = old.classes | old["testing"].classes
    return owner in classes and name in classes[owner].attributes


def test_every_command_option_and_setting_is_still_there():
    today = set(runpy.run_path(str(HERE / "surface.py"))["surface"]())
    assert released("surface.json") - today == set()
    assert {each for each in today if each.endswith("required")} & _of_old_commands(today) <= released(
        "surface.json"
    )


def _of_old_commands(lines):
    old = {each.split()[1] for each in released("surface.json")}
    return {each for each in lines if each.split()[1] in old}


def test_its_program_runs_and_sees_every_attribute_event_and_metric():
    done = run_python((HERE / "program.py").read_text())
    assert released("telemetry.json") - set(json.loads(done.stdout)) == set()


def test_its_recording_opens_whole():
    found = rows(HERE / "recording.jsonl")
    failed = [(each["session_id"], each["name"]) for each in found if each["findings"]]
    assert failed == [("turns", "groundedness"), ("guarded", "groundedness"), ("loop", "loop_count")]
    assert len({each["span_id"] for each in found}) == 25
    assert {each["label"] for each in found if each["name"] == "brief"} == {"pass"}
    assert "5 runs in 4 sessions: 2 pass, 3 fail, 0 unscored" in cli("score", HERE / "recording.jsonl").stdout


def test_its_settings_and_baseline_open_and_drift_starts_anew():
    shutil.copy(HERE / "baseline.json", ".")
    settings = load_settings(HERE / "settings.toml")
    assert (settings.sample_rate, len(settings.exempt), settings.for_agent("writer").creative) == (
        0.5,
        2,
        True,
    )
    assert (
        settings.for_agent("refine").expected_iterations,
        len(settings.for_agent("booking_agent").rules),
    ) == (2, 2)
    spanscore.instrument(config=HERE / "settings.toml")
    chats = write_chats(
        "chats.jsonl", [chat("U: Price?", ("price", {}, {"usd": 7.5}), "A: It is $7.50.")] * 30
    )
    changes = json_lines(cli("drift", "--baseline", "baseline.json", chats, "--json").stdout)
    assert {each["name"]: each["status"] for each in changes}["groundedness"] == "new scorer version"


def test_its_case_file_still_gates():
    codes = [
        cli("gate", HERE / "cases.yaml", "--agent", example(name)).exit_code
        for name in ("berlin", "berlin_repaired")
    ]
    assert codes == [1, 0]
