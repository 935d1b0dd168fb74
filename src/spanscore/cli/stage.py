"""Setting the stage for a command that runs the user's agent."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

from spanscore import instrumentor
from spanscore.adk.conversing import quietly
from spanscore.cli.agents import load_agent
from spanscore.cli.common import BadInput, load_scoring
from spanscore.config import ConfigError
from spanscore.engine.scoring import Scoring
from spanscore.staging import ScoredSpans


class Stage(NamedTuple):
    agent: Any
    scored: ScoredSpans
    scoring: Scoring


@contextmanager
def staged(reference: str, options: dict[str, Any], **overrides: Any) -> Iterator[Stage]:
    """If the agent's module calls `instrument()` itself, its guard, scorers and settings stay in force.

    What the agent prints goes to standard error, so print results after the block.
    """
    with quietly(), redirect_stdout(sys.stderr):
        agent, given = load_agent(reference), load_scoring(**options)
        asked = {
            "config": options["config"],
            "model": options["model"],
            "expected_route": given.expected_route,
        }
        own = instrumentor.active.scoring.custom if instrumentor.active else ()
        settings = {name: value for name, value in asked.items() if value} | overrides
        settings["scorers"] = list({each.name: each for each in (*own, *given.custom)}.values())
        try:
            with ScoredSpans(**settings, capture_content=True, wait_for_model=True) as scored:
                assert instrumentor.active is not None
                yield Stage(agent, scored, instrumentor.active.scoring)
        except ConfigError as error:
            raise BadInput(str(error)) from None
