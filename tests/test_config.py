"""Settings, their order of precedence and their errors."""

from pathlib import Path

import pytest
from support import agent, book

import spanscore
from spanscore.adk.conversing import converse
from spanscore.config import CAPTURE_VARIABLE, load_settings


def test_arguments_beat_variables_which_beat_the_file(monkeypatch):
    Path("spanscore.toml").write_text('sample_rate = 0.1\nservice_name = "file"\nhold_seconds = 9')
    monkeypatch.setenv("SPANSCORE_SAMPLE_RATE", "0.2")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "variable")
    settings = load_settings(sample_rate=0.3)
    assert (settings.sample_rate, settings.service_name, settings.hold_seconds) == (0.3, "variable", 9)


@pytest.mark.parametrize(
    ("asked", "captures"), [("SPAN_ONLY", True), ("span_and_event", True), ("true", False)]
)
def test_the_standard_capture_variable_counts_when_it_asks_for_spans(monkeypatch, asked, captures):
    monkeypatch.setenv(CAPTURE_VARIABLE, asked)
    assert load_settings().capture_content is captures


@pytest.mark.parametrize(
    ("arguments", "file", "variables", "message"),
    [
        ({"sample_rate": 2}, "", {}, "sample_rate.*less than or equal to 1"),
        ({"sampel_rate": 1}, "", {}, "Did you mean 'sample_rate'"),
        ({"config": "missing.toml"}, "", {}, "Cannot read missing.toml"),
        ({"scorers": [len]}, "", {}, "decorated"),
        ({"scorers": len}, "", {}, "scorers is a list"),
        ({"tracer_provider": "otlp"}, "", {}, "TracerProvider, not str"),
        ({}, "exempt = 'search'", {}, "exempt: Input should be a list"),
        ({"guard": True}, "", {}, "spanscore.Guard"),
        ({"redact": "x"}, "", {}, "redact is a function"),
        ({}, "capture = true", {}, "spanscore.toml.*capture_content"),
        ({}, "x = ", {}, "not valid TOML"),
        ({}, "[agents.a]\nrules = ['Be nice.']", {}, "none that code can check"),
        ({}, "", {"SPANSCORE_SAMPLERATE": "1"}, "SPANSCORE_SAMPLE_RATE"),
        ({"annotate": ["pheonix"]}, "", {}, "'phoenix', 'langfuse' or 'mlflow'"),
    ],
)
def test_a_wrong_setting_fails_at_start_up(monkeypatch, arguments, file, variables, message):
    Path("spanscore.toml").write_text(file)
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    with pytest.raises(ValueError, match=message):
        spanscore.instrument(**arguments)


def test_a_guard_switch_must_be_a_bool():
    with pytest.raises(ValueError, match="shadow is True or False"):
        spanscore.Guard(max_repeats=1, shadow="false")


async def test_a_name_that_just_misses_gets_a_warning(scored_spans, caplog):
    Path("spanscore.toml").write_text(
        "exempt = ['book.restaurant']\n[agents.bookre]\nrules = ['Call `books`.']"
    )
    scored_spans.configure(guard=spanscore.Guard(grounded_tools=["boook", "boo*", "tool_of_another_app"]))
    await converse(agent("booker", ["Hello!", "Hello!"], book), ["Hi", "Hi"])
    assert [
        each.message.partition(" As it is")[0] for each in caplog.records if each.name == "spanscore"
    ] == [
        "'bookre' in agents may be a slip for 'booker'.",
        "'boook' in grounded_tools may be a slip for 'book'.",
        "'books' in rules may be a slip for 'book'.",
    ]
