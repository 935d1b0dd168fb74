"""`evaluate()` and `aevaluate()`, with no ADK run."""

import dataclasses

import pytest
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from support import run_python

import spanscore
from spanscore import Score, aevaluate, evaluate

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.mark.parametrize(
    ("name", "inputs", "good", "bad"),
    [
        ("contains", {"keyword": "HIT"}, "a HIT", "a miss"),
        ("regex", {"pattern": r"^\d+$"}, "12", "x"),
        ("json_schema", {"schema": NUMBER}, '{"n": 1}', '{"n": "1"}'),
        ("json_schema", {"schema": NUMBER}, {"n": 1}, "not JSON"),
        ("groundedness", {"context": ["It costs 5.", "It weighs 80."]}, "It costs 5.", "It costs 61."),
    ],
)
async def test_built_in_scorers(name, inputs, good, bad):
    assert evaluate(name, output=good, **inputs).passed is True
    assert (await aevaluate(name, output=bad, **inputs)).passed is False


def test_only_a_pass_is_true():
    assert [bool(Score(score=each)) for each in (1.0, 0.2, None)] == [True, False, False]


def test_a_score_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        evaluate("contains", output="a", keyword="a").score = 0


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("groundness", {}, "Did you mean 'groundedness'.*contains"),
        ("groundedness", {"output": "x"}, "needs context"),
        ("contains", {"output": "x", "keywrd": "x"}, "Did you mean 'keyword'"),
        ("regex", {"output": "x", "pattern": "("}, "not a valid regular expression"),
        ("json_schema", {"output": "1", "schema": {"type": "nope"}}, "not a valid JSON Schema"),
        ("loop_count", {"calls": "x"}, "calls is a list"),
        ("loop_count", {"calls": [{"name": "a", "arguments": {}}]}, "Unknown.*'arguments'.*args"),
        ("contains", {"output": "x", "keyword": ["a", "b"]}, "keyword is the text"),
        ("json_schema", {"output": "1", "schema": Score}, "model_json_schema"),
    ],
)
def test_misuse_says_what_is_valid(name, inputs, message):
    with pytest.raises(ValueError, match=message):
        evaluate(name, **inputs)


@pytest.mark.parametrize(
    ("result", "label"),
    [(True, "pass"), (0.2, "fail"), (None, "unscored"), (Score(score=0.9, label="fail"), "fail")],
)
async def test_a_custom_scorer_plain_or_async(result, label):
    async def later(step, run):
        return result

    spanscore.scorer("plain_check")(lambda step, run: result)
    spanscore.scorer("async_check")(later)
    for name in ("plain_check", "async_check"):
        assert (evaluate(name, output="x").label, (await aevaluate(name, output="x")).name) == (label, name)


@pytest.mark.parametrize(("name", "on"), [("Bad Name", "llm"), ("groundedness", "llm"), ("fine", "tools")])
def test_a_wrong_scorer_fails_where_it_is_defined(name, on):
    with pytest.raises(ValueError, match=r"name|Valid"):
        spanscore.scorer(name, on=on)


def scored_span(**limits):
    with (
        TracerProvider(span_limits=SpanLimits(**limits))
        .get_tracer("app")
        .start_as_current_span("work", attributes={"own": 1}) as span
    ):
        evaluate("contains", output="a", keyword="SECRET")
        evaluate("groundedness", output="Hello!", context="x")
    return dict(span.attributes)


def test_results_land_on_the_current_span_only_once_that_is_switched_on():
    assert scored_span() == {"own": 1}
    spanscore.enable_auto_enrichment()
    attributes = scored_span()
    assert (attributes["spanscore.contains.score"], attributes["spanscore.contains.label"]) == (0.0, "fail")
    assert attributes["spanscore.contains.reason"] == "The output does not contain the keyword."
    assert attributes["spanscore.contains.latency_ms"] > 0
    assert attributes["spanscore.groundedness.label"] == "unscored"
    assert "spanscore.groundedness.score" not in attributes


def test_results_never_push_out_the_spans_own_attributes():
    spanscore.enable_auto_enrichment()
    assert scored_span(max_span_attributes=3) == {
        "own": 1,
        "spanscore.contains.label": "fail",
        "spanscore.contains.score": 0.0,
    }


def test_importing_and_evaluating_need_no_adk():
    run_python(
        "import sys, spanscore\n"
        "assert not {'opentelemetry', 'pydantic'} & sys.modules.keys()\n"
        "assert spanscore.evaluate('contains', output='a', keyword='a').passed\n"
        "assert 'google.adk' not in sys.modules"
    )


def test_half_a_surrogate_pair_in_any_input():
    score = spanscore.evaluate("groundedness", output="It is 15. \ud800", context="15 \ud800", input="\ud800")
    assert score.label == "pass"
