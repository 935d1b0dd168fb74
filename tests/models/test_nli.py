"""The NLI tier, on the real model."""

import os
from importlib.util import find_spec

import pytest
from support import RESTAURANTS, agent, answers, search

import spanscore
from spanscore.adk.conversing import converse
from spanscore.models import entailment
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.groundedness.passages import Passages
from spanscore.testing import call

needs_nli = pytest.mark.skipif(
    not (find_spec("torch") or os.environ.get("REQUIRE_NLI")), reason="the extra `nli` is not installed"
)
CONTEXT = "Revenue rose sharply in the third quarter. The board approved the merger."


def test_json_is_put_into_sentences_and_the_best_are_picked():
    best, covered = Passages([Source.of("tool", {"restaurants": RESTAURANTS})]).best_for(
        "Spree Garden is vegan.", 3
    )
    assert (best, covered) == (
        ["Spree Garden: price is 31.0, rating is 4.1, vegan is no, district is Kreuzberg."],
        1,
    )


def test_a_missing_extra_fails_at_start_up(monkeypatch):
    monkeypatch.setattr(entailment, "find_spec", lambda _: None)
    with pytest.raises(ValueError, match=r"spanscore\[nli\]"):
        spanscore.instrument(model="nli")


@needs_nli
def test_a_missing_model_fails_at_start_up():
    with pytest.raises(ValueError, match="hf download"):
        spanscore.instrument(model="nli", nli_model="./no/such/folder")


@needs_nli
@pytest.mark.parametrize(
    ("output", "local", "deeper"),
    [
        ("Revenue fell sharply in the third quarter.", "fail", "fail"),
        ("The board did not approve the merger.", "fail", "fail"),
        ("Revenue stagnated in the third quarter.", "pass", "fail"),
        ("The board vetoed the merger.", "pass", "fail"),
        ("Directors agreed to the merger.", "fail", "pass"),
        ("Revenue rose by 14% in the third quarter.", "fail", "fail"),
    ],
)
def test_it_sees_meaning_and_keeps_the_local_checks_on_values(output, local, deeper):
    scores = [
        spanscore.evaluate("groundedness", output=output, context=CONTEXT, model=model)
        for model in ("local", "nli")
    ]
    assert [(score.label, score.scorer) for score in scores] == [(local, "local/2"), (deeper, "nli/2")]


@needs_nli
async def test_under_instrument(scored_spans):
    scored_spans.configure(model="nli", hold_seconds=100)
    await converse(
        agent(
            "a",
            [call("search", city="Berlin"), "Linden Kitchen is in Mitte.", "Linden Kitchen is in Kreuzberg."],
            search,
        ),
        ["Berlin", "Where?"],
    )
    assert answers(scored_spans) == ["pass", "fail"]
