"""From an instruction to the rules whose reading is certain."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from spanscore.scorers.adherence import tool_checks
from spanscore.scorers.adherence.count_rules import compile_counts
from spanscore.scorers.adherence.directives import Directive, Reach, split_directives
from spanscore.scorers.adherence.exceptions import Exceptions
from spanscore.scorers.adherence.format_rules import compile_formats
from spanscore.scorers.adherence.grammar import EVERY_TIME
from spanscore.scorers.adherence.json_rules import compile_json
from spanscore.scorers.adherence.other_languages import in_english
from spanscore.scorers.adherence.pattern_rules import compile_patterns
from spanscore.scorers.adherence.phrase_rules import compile_phrases
from spanscore.scorers.adherence.rule import Binds, Compiled, Rule, TextRule, ToolRule
from spanscore.scorers.adherence.scope import Scope, Tasks
from spanscore.scorers.adherence.section_rules import compile_sections
from spanscore.scorers.adherence.tool_names import Tools, read_tools
from spanscore.scorers.adherence.tool_rules import compile_tool_use, step_tools
from spanscore.scorers.tool_calls import CONTROL_TOOLS

_WHY_LEFT = {
    Reach.AFTER_A_CONDITION: "it may belong to the condition before it",
    Reach.UNDER_A_TOPIC: "its heading may limit it",
    Reach.CONDITIONAL: "code cannot decide its condition",
}
_TEMPLATE_KEY = re.compile(r"(?<!\{)\{ *[\w:.]+\?? *\}")


def compile_instruction(
    instruction: str, tools: Tools | None = None, *, is_stated: bool = False
) -> list[Compiled]:
    """`is_stated` is for a rule from the settings, which is about the whole answer and every run."""
    tools = tools or {}
    directives = [each for each in split_directives(instruction) if each.context is not Reach.EXAMPLE]
    tasks, exceptions = Tasks(directives, tools), Exceptions(directives)
    orders = _step_orders(directives, tools)
    ordered = {name for each in directives for name in step_tools(each, tools)} if tools else set()
    has_one_path = tools.keys() - CONTROL_TOOLS <= ordered
    compiled = []
    for directive in directives:
        names_a_tool = bool(tools and read_tools(directive.text, tools).tools)
        found: list[Rule] = [
            *compile_tool_use(directive, tools, is_stated=is_stated, has_one_path=has_one_path),
            *orders[id(directive)],
            *_text_rules(directive, instruction, tools, None if is_stated else tasks),
        ]
        rules = {
            rule.summary: exceptions.adapt(rule) for rule in found if not exceptions.lift(rule, directive)
        }
        if rules or directive.gives_an_order or directive.steps or names_a_tool:
            left = "another directive makes an exception" if found else _why_left(directive)
            compiled.append(Compiled(directive.text, tuple(rules.values()), left, False, exceptions.replies))
    return compiled


def _why_left(directive: Directive) -> str:
    if directive.reach is Reach.EVERYWHERE and _TEMPLATE_KEY.search(directive.text):
        return "it depends on the state"
    return _WHY_LEFT.get(directive.reach, Compiled.left)


def _text_rules(
    directive: Directive, instruction: str, tools: Tools, tasks: Tasks | None
) -> Iterator[TextRule]:
    if directive.reach > Reach.AFTER_A_CONDITION:
        return
    if (
        not directive.steps
        and directive.reach is Reach.EVERYWHERE
        and (translated := in_english(directive.body.text))
    ):
        for text in translated:
            yield from _rules_in(Directive(text), "", {})
        return
    for clause in directive.clauses:
        if tasks:
            scope = tasks.scope_of(clause, directive)
        else:
            scope = Scope.OTHER if read_tools(clause.text, tools).tools else Scope.WHOLE
        for rule in _rules_in(clause, instruction, tools) if scope is not Scope.OTHER else ():
            if scope is Scope.WHOLE or rule.holds_for_a_part:
                is_for_all = rule.binds is Binds.WORK and (tasks is None or EVERY_TIME.search(directive.bare))
                yield replace(rule, binds=Binds.REPLY) if is_for_all and rule.topic == "phrases" else rule


def _rules_in(clause: Directive, instruction: str, tools: Tools) -> Iterator[TextRule]:
    if patterns := list(compile_patterns(clause)):
        yield from patterns
        return
    yield from compile_json(clause, instruction)
    yield from compile_sections(clause, instruction)
    yield from compile_formats(clause)
    yield from compile_counts(clause, instruction)
    yield from compile_phrases(clause, instruction, tools)


def _step_orders(directives: Sequence[Directive], tools: Tools) -> dict[int, list[ToolRule]]:
    """Steps, and sentences that open with "Then", put their tools in order. Keyed by a directive's id."""
    orders: dict[int, list[ToolRule]] = defaultdict(list)
    previous: tuple[Directive, str] | None = None
    seen: set[str] = set()
    for before, directive in zip([None, *directives], directives, strict=False):
        if not tools or not (named := step_tools(directive, tools)):
            continue
        if previous and named[0] not in seen:
            earlier, tool = previous
            is_next_step = earlier.steps and directive.steps[: len(earlier.steps)] == earlier.steps
            follows = earlier is before and re.match(r"\W*(?:then|next|after that|finally)\b", directive.bare)
            if follows or (is_next_step and len(directive.steps) > len(earlier.steps)):
                orders[id(directive)].append(tool_checks.in_order(tool, named[0]))
        previous = directive, named[-1]
        seen.update(named)
    return orders
