"""`spanscore rules --draft`: checks for a person to review, with how each does on recorded runs."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import click
import tomlkit

from spanscore.adk.conversing import quietly
from spanscore.cli.common import BadInput, note
from spanscore.cli.inputs import Inputs
from spanscore.config import AgentSettings, Check, ConfigError, Settings
from spanscore.engine.scoring import Scoring
from spanscore.models.drafting import NoDrafts, draft_checks
from spanscore.models.llm import resolve
from spanscore.record.steps import BaseStep, ModelCall
from spanscore.report.terminal import counted
from spanscore.scorers import registry
from spanscore.scorers.adherence.checking import unchecked
from spanscore.scorers.adherence.checks import checks_on, run_checks
from spanscore.scorers.adherence.rulebook import rulebook_for
from spanscore.scorers.base import Context, Scorer

_HEADER = "# Drafted by a model. Review each check, and copy those that are right into spanscore.toml.\n"


class _Trial(Scorer):
    """Counts each draft's verdicts, and gives no score."""

    name = "drafts"
    kinds = ("llm", "tool")

    def __init__(self) -> None:
        self.counts: dict[Check, Counter[bool | None]] = defaultdict(Counter)

    def score(self, step: BaseStep, context: Context) -> None:
        for check, verdict in run_checks(checks_on(step, context.settings), step, context.before).items():
            self.counts[check][verdict if isinstance(verdict, bool) else None] += 1

    def comment(self, check: Check) -> str:
        counts = self.counts[check]
        steps = counted(counts.total(), "recorded call" if check.tool else "recorded answer")
        return f"# Fires on {counts[False]} of {steps}, and cannot be evaluated on {counts[None]}.\n"


def write_drafts(
    prompts: Sequence[ModelCall],
    settings: Settings,
    model: str,
    recordings: Sequence[str],
    output: str | None,
) -> int:
    """Returns the exit code. What was drafted is written even if one agent or one recording fails."""
    if output and (Path(output).exists() or not Path(output).parent.is_dir()):
        raise BadInput(f"{output} exists already, or its folder does not. Drafts go to a new file.")
    if missing := [name for name in recordings if name != "-" and not Path(name).exists()]:
        raise BadInput(f"There is no recording {missing[0]}.")
    inputs = Inputs(recordings)
    with quietly():
        drafts = asyncio.run(_draft(prompts, settings, model, inputs))
    trial = _try_out(drafts, inputs) if recordings and drafts else None
    tables = [
        (trial.comment(check) if trial else "") + _as_toml(agent, check)
        for agent, checks in drafts.items()
        for check in checks
    ]
    text = "\n".join([_HEADER, *tables])
    if tables and output:
        try:
            Path(output).write_text(text, encoding="utf-8")
        except OSError as error:
            inputs.report(f"Cannot write {output}: {error.strerror}.")
            output = None
    if tables and not output:
        click.echo(text, nl=False)
    note(f"{counted(len(tables), 'check')} drafted.")
    return 2 if inputs.problems else 0


async def _draft(
    prompts: Sequence[ModelCall], settings: Settings, model: str, inputs: Inputs
) -> dict[str, list[Check]]:
    try:
        llm = resolve(model)
    except ConfigError as error:
        raise BadInput(str(error)) from None
    drafts: dict[str, list[Check]] = {}
    for prompt in prompts:
        agent, left = str(prompt.agent), unchecked(rulebook_for(prompt, settings))
        if not left:
            continue
        try:
            kept, dropped = await draft_checks(
                llm, prompt, left, [each.name for each in settings.for_agent(agent).checks]
            )
        except NoDrafts as error:
            inputs.report(f"{model} gave no drafts for {agent}: {error}")
            continue
        for problem in dropped:
            note(f"Dropped a draft for {agent}, {problem}")
        drafts |= {agent: kept} if kept else {}
    return drafts


def _try_out(drafts: dict[str, list[Check]], inputs: Inputs) -> _Trial:
    agents = {agent: AgentSettings(checks=tuple(checks)) for agent, checks in drafts.items()}
    if len(agents) == 1:  # A chat transcript does not name its agent.
        agents.setdefault("agent", *agents.values())
    trial = _Trial()
    scoring = Scoring(
        Settings(agents=agents), [trial], left_out=frozenset(each.name for each in registry.BUILT_IN)
    )
    if unread := sum(
        bool(run.was_scored_live or run.unscorable) for runs in inputs.sessions(scoring) for run in runs
    ):
        note(
            f"{counted(unread, 'run')} had no content to try the drafts on. Record with capture_content=True."
        )
    return trial


def _as_toml(agent: str, check: Check) -> str:
    key = tomlkit.key(agent).as_string()
    return f"[[agents.{key}.checks]]\n{tomlkit.dumps(check.model_dump(exclude_none=True))}"
