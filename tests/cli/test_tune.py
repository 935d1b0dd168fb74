"""From marks to the narrowest settings."""

import json
from pathlib import Path

import pytest
from support import chat, cli, json_lines, scored_chat, write_chats

from spanscore.alarms import alarms_at
from spanscore.engine.scoring import Scoring, score_session
from spanscore.sources.files.chat import read_chat


def says(answer, **fields):
    return chat(
        "U: What do you advise?",
        ("price", {}, {"name": "Blue Kettle", "usd": 41.5}),
        f"A: {answer}",
        **fields,
    )


def creates(code):
    return chat(
        "U: Make a voucher for order ZX-10442.",
        ("send_voucher", {"order_id": "ZX-10442", "code_id": code}, "ok"),
        "A: Done.",
    )


POLLS = chat("U: Go.", *[("ring_bell", {}, "rung")] * 3, "A: Sorry.")


def tune(wrong, right=(), others=(), *options):
    chats = [each | {"id": f"s{at}"} for at, each in enumerate([*wrong, *right, *others])]
    marks = [
        {"id": alarm.id, "mark": "wrong" if at < len(wrong) else "right"}
        for at, each in enumerate(chats[: len(wrong) + len(right)])
        for turn, run in enumerate(score_session(read_chat(each), Scoring()), 1)
        for step in run.steps
        for alarm in alarms_at(step, run, turn)
    ]
    assert len(marks) >= len(wrong) + len(right)
    Path("marks.json").write_text(json.dumps({"format": "spanscore-marks", "version": 1, "marks": marks}))
    return cli("tune", write_chats("chats.jsonl", chats[::-1]), "marks.json", *options)


def proposed(*arguments):
    found = json.loads(tune(*arguments, "--json").stdout)
    return [each["setting"] for each in found["proposals"]], len(found["left"])


@pytest.mark.parametrize(
    ("wrong", "right", "setting"),
    [
        (
            [says("I recommend Parcel Hero.")],
            [says("I recommend Green Lotus.")],
            'agents.agent.known = ["Parcel Hero"]',
        ),
        ([creates("QW-55817")], [], 'agents.agent.known = ["QW-55817"]'),
        ([creates(f"QW-{55817 + 913 * at}") for at in range(3)], [], 'exempt = ["send_voucher.code_id"]'),
        ([POLLS], [], "tools.ring_bell.repeats = true"),
        (
            [says("It is $41.50.", instruction="Answer in at most 2 words.")],
            [],
            'agents.agent.ignore_rules = ["at most 2 words"]',
        ),
    ],
)
def test_the_narrowest_setting_is_proposed(wrong, right, setting):
    assert proposed(wrong, right, []) == ([setting], 0)


def test_a_setting_that_would_stop_a_right_alarm_is_not():
    assert proposed([POLLS], [POLLS], []) == ([], 1)
    settings, _ = proposed([creates(f"QW-{55817 + 913 * at}") for at in range(3)], [creates("QW-70021")], [])
    assert ["known" in each for each in settings] == [True] * 3


def test_what_else_it_silences_is_shown():
    courier = says("I recommend Parcel Hero.")
    shown = tune([courier], [], [courier] * 7).stdout
    assert "silences 1 marked wrong and 7 not marked" in shown
    assert "and 3 more" in shown


def test_no_file_is_replaced_unasked_and_comments_stay():
    before = '# Ours.\nexempt = ["note"]  # Free text.\n\n[agents.agent]\nknown = ["Acme"]\n'
    Path("spanscore.toml").write_text(before)
    arguments = [says("I recommend Parcel Hero."), POLLS], [], [], "-o", "spanscore.toml"
    assert (tune(*arguments).exit_code, Path("spanscore.toml").read_text()) == (2, before)
    assert tune(*arguments, "--force").exit_code == 0
    after = Path("spanscore.toml").read_text()
    assert after.startswith(before.replace('"Acme"', '"Acme", "Parcel Hero"'))
    assert " 0 fail" in cli("score", "chats.jsonl").stdout
    assert "2 marks found no alarm" in cli("tune", "chats.jsonl", "marks.json").stderr


def test_without_marks_the_commonest_alarms_come_with_their_settings():
    assert scored_chat("U: Go.", "A: ")[0].verdict == "fail"
    chats = [
        *(creates(f"QW-{55817 + 913 * at}") for at in range(3)),
        POLLS,
        POLLS | {"id": "x"},
        chat("U: Go.", "A: "),
    ]
    found = json_lines(cli("tune", write_chats("chats.jsonl", chats), "--json").stdout)
    assert [(each["alarms"], each["setting"]) for each in found] == [
        (3, 'exempt = ["send_voucher.code_id"]'),
        (2, "tools.ring_bell.repeats = true"),
        (1, None),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": "spanscore-marks", "version": 2, "marks": []}', "upgrade it"),
        ('{"format": "spanscore-marks", "version": 1, "marks": [{"id": "a", "mark": "no"}]}', "marks.0.mark"),
        ('{"format": "spanscore-marks", "vers', "marks.json"),
    ],
)
def test_a_bad_file_of_marks_names_its_fault(text, cause):
    Path("marks.json").write_text(text)
    result = cli("tune", write_chats("chats.jsonl", [POLLS]), "marks.json")
    assert (result.exit_code, cause in result.stderr) == (2, True)
