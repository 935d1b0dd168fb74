"""All that binds one agent: its instruction, its output schema, and the rules and checks in the settings."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from spanscore import faults
from spanscore.config import AgentSettings, Check, ConfigError, Settings
from spanscore.jsonlike import NULL, Json
from spanscore.record.steps import ModelCall
from spanscore.scorers.adherence.compiler import compile_instruction
from spanscore.scorers.adherence.directives import MAX_INSTRUCTION_CHARS
from spanscore.scorers.adherence.json_rules import schema_rule
from spanscore.scorers.adherence.rule import CheckRule, Compiled
from spanscore.scorers.adherence.tool_names import Tools, tools_named_in
from spanscore.scorers.text import spaced

Rulebook = tuple[Compiled, ...]
_MIN_SAID_WORDS = 3
_ADKS_IDENTITY = re.compile(r'^You are an agent\. Your internal name is "', re.M)


def rulebook_for(call: ModelCall, settings: Settings) -> Rulebook:
    instruction = call.instruction or ""
    for text in call.injected:
        instruction = instruction.replace(text, '"…".')
    if (
        not call.injected
        and (identity := _ADKS_IDENTITY.search(instruction))
        and instruction[: identity.start()].strip()
    ):
        # In a request that was not watched, ADK's own text is known by its place after the author's.
        instruction = instruction[: identity.start()]
    # A transcript need not declare its tools.
    guesses_tools = call.span is None and not call.tools.value
    own = settings.for_agent(call.agent)
    return rulebook(
        instruction[:MAX_INSTRUCTION_CHARS], None if guesses_tools else call.tools, call.output_schema, own
    )


@lru_cache(maxsize=128)
def rulebook(instruction: str, declared: Json | None, schema: Json, own: AgentSettings) -> Rulebook:
    tools = _named(instruction) if declared is None else declared.value
    directives = compile_instruction(instruction, tools)
    for rule in own.rules:
        directives += compile_instruction(rule, {**_named(rule), **tools}, is_stated=True)
    if schema != NULL and schema.value:
        directives.append(Compiled("The agent's output_schema", (schema_rule(schema.value),)))
    directives = [_less_ignored(each, own.ignore_rules) for each in directives]
    for check in own.checks:
        directives = _with_check(directives, check)
    return tuple(directives)


def _named(text: str) -> Tools:
    return {name: {} for name in tools_named_in(text)}


def has_piece(text: str, piece: str) -> bool:
    """Case, line breaks and markup make no difference."""
    text, piece = (" ".join(re.sub(r"[*`]", "", each).casefold().split()) for each in (text, piece))
    return bool(piece) and piece in text


def _less_ignored(directive: Compiled, pieces: Iterable[str]) -> Compiled:
    for piece in pieces:
        kept = tuple(rule for rule in directive.rules if not has_piece(rule.summary, piece))
        if has_piece(directive.text, piece) or (directive.rules and not kept):
            return replace(directive, rules=(), left="switched off by ignore_rules", is_ignored=True)
        directive = replace(directive, rules=kept)
    return directive


def stands_for(check: Check, directive: str) -> bool:
    """`says` may be a directive, a part of one, or several in a row."""
    said, text = (spaced(each.replace("\n", " ")) for each in (check.says or "", directive))
    return bool(said.strip()) and (said in text or (text in said and len(text.split()) >= _MIN_SAID_WORDS))


def _with_check(directives: list[Compiled], check: Check) -> list[Compiled]:
    rule = CheckRule(check)
    tied = [
        replace(each, rules=(*each.rules, rule)) if stands_for(check, each.text) else each
        for each in directives
    ]
    return tied if tied != directives else [*directives, Compiled(check.says or check.name, (rule,))]


def check_stated_rules(settings: Settings) -> None:
    """A rule that the user states and code cannot check would pass for ever, so it is an error.

    One that names a tool, a phrase or a number, and has no certain reading, only gets a warning.
    """
    for agent, own in settings.agents.items():
        for rule in own.rules:
            if any(each.rules for each in compile_instruction(rule, _named(rule), is_stated=True)):
                continue
            problem = f"The rule {rule!r} for agent {agent} is none that code can check."
            is_concrete = tools_named_in(rule) or re.search(
                r"""\d|["“']\w.*["”']|\b(?:no|not|never)\b.* (?:in|for) """, rule, re.I
            )
            if not is_concrete or re.search(r"\b(?:if|when|unless)\b", rule, re.I):
                raise ConfigError(
                    f"{problem} Rules read like 'Always call `search`.', 'Answer in at most 50 words.' or "
                    "'Never say \"guarantee\".' For a condition, write a check."
                )
            faults.warn(f"{problem} It has no effect: reword it, or write a check.")
