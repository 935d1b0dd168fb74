"""`spanscore rules`"""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from fnmatch import fnmatchcase

import click

from spanscore import instrumentor
from spanscore.cli.agents import load_agent
from spanscore.cli.common import BadInput, config_option, json_option, load_scoring, note, out, print_json
from spanscore.config import Check, Settings
from spanscore.record.steps import ModelCall
from spanscore.report.terminal import plain, table
from spanscore.scorers.adherence.expressions import arguments_in
from spanscore.scorers.adherence.rulebook import Rulebook, rulebook_for


@click.command()
@click.argument("agent")
@click.argument("recordings", nargs=-1)
@click.option("--draft", is_flag=True, help="Have a model draft checks for the directives that are left.")
@click.option("--model", metavar="NAME", help="The model that drafts: any name that ADK resolves.")
@click.option(
    "--output", "-o", metavar="FILE", help="Write the drafts to this new file. [default: print them]"
)
@json_option
@config_option
def rules(
    agent: str,
    recordings: tuple[str, ...],
    draft: bool,
    model: str | None,
    output: str | None,
    as_json: bool,
    config: str | None,
) -> None:
    """Show which directives of each instruction are checked, and which are left.

    AGENT is module:root_agent, or an ADK agent folder. With --draft, each draft says how often it would
    fire on the RECORDINGS.
    """
    from spanscore.adk.conversing import quietly
    from spanscore.sources.adk.preview import prompts_of

    if draft and (not model or as_json):
        raise BadInput("--draft needs --model NAME, and writes TOML, not JSON.")
    if not draft and (model or output or recordings):
        raise BadInput("--model, --output and recordings go with --draft.")
    settings = load_scoring(config, model="local").settings
    with quietly(), redirect_stdout(sys.stderr):
        prompts = asyncio.run(prompts_of(load_agent(agent), note))
    # If the agent's module calls `instrument()`, those are the settings at run time.
    if instrumentor.active and not config:
        settings = instrumentor.active.settings
    _note_idle_settings(prompts, settings)
    if model:
        from spanscore.cli.drafts import write_drafts

        sys.exit(write_drafts(prompts, settings, model, recordings, output))
    for prompt in prompts:
        (_print_json if as_json else _print_table)(str(prompt.agent), rulebook_for(prompt, settings))


def _note_idle_settings(prompts: Sequence[ModelCall], settings: Settings) -> None:
    for pattern, own in settings.agents.items():
        matching = [prompt for prompt in prompts if fnmatchcase(str(prompt.agent), pattern)]
        if (own.rules or own.checks) and not matching:
            note(f"The settings have rules for {pattern}, which is not a model agent here.")
        tools = [name for prompt in matching for name in prompt.tools.value]
        for check in own.checks if matching else ():
            if check.tool and not any(fnmatchcase(name, check.tool) for name in tools):
                note(f"The check {check.name} is on {check.tool}, which is no tool of {pattern}.")
            elif check.tool:
                _note_unknown_arguments(check, matching)
        for piece in own.ignore_rules if matching else ():
            alone = Settings(agents={"*": own.model_copy(update={"ignore_rules": (piece,)})})
            none = Settings(agents={"*": own.model_copy(update={"ignore_rules": ()})})
            if all(_summaries(each, alone) == _summaries(each, none) for each in matching):
                note(f"{piece!r} in ignore_rules of {pattern} switches off no rule.")


def _note_unknown_arguments(check: Check, prompts: Sequence[ModelCall]) -> None:
    schemas = [
        (declared.get("parameters") or {})
        for prompt in prompts
        for name, declared in prompt.tools.value.items()
        if fnmatchcase(name, check.tool or "")
    ]
    known = {name for schema in schemas for name in schema.get("properties") or ()}
    for name in sorted(arguments_in(f"{check.when} {check.require}") - known) if known else ():
        note(f"The check {check.name} reads args.{name}, which is no argument of {check.tool}.")


def _summaries(prompt: ModelCall, settings: Settings) -> list[str]:
    return [rule.summary for each in rulebook_for(prompt, settings) for rule in each.rules]


def _print_json(agent: str, directives: Rulebook) -> None:
    for number, each in enumerate(directives, 1):
        summaries = [rule.summary for rule in each.rules]
        left = None if summaries else each.left
        print_json(
            {"agent": agent, "number": number, "directive": each.text, "rules": summaries, "left": left}
        )


def _print_table(agent: str, directives: Rulebook) -> None:
    shown = table("", "directive", "checked as")
    for number, each in enumerate(directives, 1):
        summary = "; ".join(rule.summary for rule in each.rules)
        checked_as = plain(summary, "green") if summary else plain(f"left: {each.left}", "yellow")
        shown.add_row(str(number), plain(each.text), checked_as)
    checked = sum(bool(each.rules) for each in directives)
    out().print(plain(f"{agent}: {checked} of {len(directives)} directives can be checked", "bold"), shown)
