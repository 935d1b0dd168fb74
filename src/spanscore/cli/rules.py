"""`spanscore rules`"""

from __future__ import annotations

import asyncio
from fnmatch import fnmatchcase

import click

from spanscore.cli.agents import load_agent
from spanscore.cli.common import config_option, json_option, load_scoring, note, out, print_json
from spanscore.report.terminal import plain, table
from spanscore.scorers.adherence.compiler import Compiled, compile_instruction


@click.command()
@click.argument("agent")
@json_option
@config_option
def rules(agent: str, as_json: bool, config: str | None) -> None:
    """Show which directives of each instruction are checked, and which are left.

    AGENT is module:root_agent, or an ADK agent folder.
    """
    from spanscore.adk.conversing import quietly
    from spanscore.sources.adk.inspecting import prompts_of

    settings = load_scoring(config, model="local").settings
    with quietly():
        prompts = asyncio.run(prompts_of(load_agent(agent), note))
    for unknown, own in settings.agents.items():
        if own.rules and not any(fnmatchcase(prompt.agent, unknown) for prompt in prompts):
            note(f"The settings have rules for {unknown}, which is not a model agent here.")
    for prompt in prompts:
        directives = compile_instruction(
            prompt.instruction, prompt.tools, prompt.output_schema, settings.for_agent(prompt.agent).rules
        )
        if as_json:
            for each in directives:
                print_json(
                    {
                        "agent": prompt.agent,
                        "directive": each.text,
                        "rules": [rule.summary for rule in each.rules],
                        "left": _why_left(each),
                    }
                )
            continue
        checked = sum(bool(each.rules) for each in directives)
        shown = table("directive", "checked as")
        for each in directives:
            summary = "; ".join(rule.summary for rule in each.rules)
            shown.add_row(
                plain(each.text),
                plain(summary, "green") if summary else plain(f"left: {_why_left(each)}", "yellow"),
            )
        out().print(
            plain(f"{prompt.agent}: {checked} of {len(directives)} directives can be checked", "bold"), shown
        )


def _why_left(directive: Compiled) -> str | None:
    if directive.rules:
        return None
    return "code cannot decide its condition" if directive.conditional else "no rule that code can check"
