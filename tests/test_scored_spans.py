"""`ScoredSpans`, beside an application that has switched spanscore on itself."""

import pytest
from support import agent, book, calls

import spanscore
from spanscore import instrumentor
from spanscore.adk.conversing import converse
from spanscore.testing import ScoredSpans, assert_passes, call

GUARD = spanscore.Guard(grounded_tools=["book"])


async def book_a_phantom():
    await converse(agent("booker", [call("book", restaurant="Green Lotus"), "Sorry."], book), ["Book one."])


async def test_the_applications_guard_applies_and_its_set_up_comes_back():
    spanscore.instrument(guard=GUARD, sample_rate=0)
    with ScoredSpans() as scored:
        await book_a_phantom()
        assert calls(scored, "book", "guard.action") == ["blocked"]
        with pytest.raises(AssertionError, match="Green Lotus"):
            assert_passes(scored.runs[0])
    assert (instrumentor.active.settings.sample_rate, instrumentor.active.arguments["guard"]) == (0, GUARD)


async def test_a_run_is_scored_however_little_time_the_application_gives_its_scores():
    spanscore.instrument(hold_seconds=1e-6)
    with ScoredSpans() as scored:
        await book_a_phantom()
        assert calls(scored, "book", "groundedness.label") == ["fail"]


async def test_settings_add_up(scored_spans):
    scored_spans.configure(guard=GUARD)
    scored_spans.configure(capture_content=True)
    await book_a_phantom()
    assert calls(scored_spans, "book", "guard.action") == ["blocked"]
    assert calls(scored_spans, "book", "record")
