"""The settings that overrule the fitted models."""

import pytest
from support import last_score

from spanscore.config import Settings
from spanscore.engine.scoring import Scoring

PLAN = "U: Which plan am I on?", ("plan", {}, {"plan": "Starter"})


def scored(*turns, **settings):
    return last_score("groundedness", *turns, scoring=Scoring(Settings(**settings)))


@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ({}, "pass"),
        ({"grounding": "strict"}, "fail"),
        ({"agents": {"*": {"grounding": "strict"}}}, "fail"),
        ({"agents": {"other": {"grounding": "strict"}}}, "pass"),
        ({"grounding": "strict", "agents": {"*": {"grounding": "balanced"}}}, "pass"),
    ],
)
def test_strict_fails_every_value_that_is_not_found(settings, label):
    answer = "A: You are on Starter. As a rule, most teams usually outgrow such a plan at about 10 people."
    assert scored(*PLAN, answer, **settings).label == label


@pytest.mark.parametrize(
    ("settings", "fails"),
    [
        ({}, True),
        ({"known": ["acme *"]}, False),
        ({"known": ["Acme"]}, True),
        ({"agents": {"*": {"known": ["Acme Vault"]}}}, False),
        ({"grounding": "strict", "known": ["Acme Vault"]}, False),
    ],
)
@pytest.mark.parametrize(
    "last", ["A: Your plan is Acme Vault.", ("set_plan", {"product": "Acme Vault"}, "ok")]
)
def test_a_known_value_needs_no_evidence(last, settings, fails):
    assert (scored(*PLAN, last, **settings).label == "fail") == fails


@pytest.mark.parametrize(
    ("tool", "writes", "fails"), [("check_in", True, False), ("submit_form", False, True)]
)
def test_what_the_user_says_of_a_tool_beats_its_name(tool, writes, fails):
    turns = "U: Please register me.", (tool, {}, "ok"), "A: I have registered you."
    labels = [
        scored(*turns, tools=each).label == "fail" for each in ({}, {tool[:5] + "*": {"writes": writes}})
    ]
    assert labels == [not fails, fails]


def test_a_finding_has_its_confidence():
    (finding,) = scored(*PLAN, "A: Your plan is Acme Vault.").findings
    assert 0.5 <= finding.confidence < 1
