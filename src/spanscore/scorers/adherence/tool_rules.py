"""Reading rules on tool use. A clause gives a rule only if a pattern accounts for all of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, product

from spanscore.scorers.adherence import tool_checks
from spanscore.scorers.adherence.bounds import AMOUNT, Bound, bound_of
from spanscore.scorers.adherence.confirmation_rules import compile_confirmation
from spanscore.scorers.adherence.directives import Directive, Reach
from spanscore.scorers.adherence.grammar import (
    ANSWER,
    ANSWERING,
    CONDITION,
    FOR_GOOD,
    LEAD,
    NEGATION,
    NEVER,
    has_fronted_condition,
    without_bold,
)
from spanscore.scorers.adherence.rule import ToolRule
from spanscore.scorers.adherence.tool_names import (
    TOOL,
    Reading,
    Tools,
    parameters_of,
    read_tools,
    transfer_targets,
)
from spanscore.scorers.tool_calls import CONTROL_TOOLS, is_write

_CALL = r"(?:call|us|invok|run|runn|execut|utili[sz]|consult|quer)(?:e|y|ed|ing|ying)?"
_TOOLS = rf"\(?{TOOL}(?:(?:,? and|,) {TOOL})*\)?"
_PLAIN = r"(?:(?!\b(?:or|only|after|before|until|once|without|while|where|not|but)\b)[^§])"
_PURPOSE = rf"(?:,? (?:to|with|by|passing|using|on|for|from|and|so|\() ?{_PLAIN}*)?"
_EVERY_TURN = (
    rf"(?:before (?:you )?(?:{ANSWERING}(?: to)?(?: (?:the user|anything|(?:any|every|an?|the|your"
    r"|the user's)"
    rf" (?:final )?(?:question|request|query|message|{ANSWER})))?|(?:doing )?anything(?: else)?)"
    rf"|before (?:every|each|any|your) {ANSWER}"
    r"|(?:for|on|in|to answer|at the start of) (?:every|each|all|any) (?:user )?(?:question|request"
    rf"|query|turn|{ANSWER})s?"
    r"|to (?:answer|respond|reply)|every time|at the (?:start|beginning) of (?:the|every|each) "
    r"(?:conversation|session))"
)
_MUST = re.compile(
    rf"(?:(?P<fronted>{_EVERY_TURN}),? )?(?P<lead>{LEAD})(?P<verb>{_CALL}) (?:both "
    rf"|the tools )?(?P<tools>{_TOOLS})"
    rf"(?P<first> first| immediately)?(?P<purpose>{_PURPOSE}?)(?:,? (?P<every>{_EVERY_TURN})"
    rf"(?:(?<!to answer){_PURPOSE})?)?"
)
_MUST_WITH = re.compile(
    rf"(?P<lead>{LEAD})(?P<purpose>{_PLAIN}+?) (?P<verb>using|with|by (?:calling|using)) (?P<tools>{TOOL})"
    rf"(?P<first> first)?(?:,? (?P<every>{_EVERY_TURN}))?(?P<fronted>)"
)
_NO_ANSWER_WITHOUT = re.compile(
    rf"{NEVER}(?:answer|respond|reply)(?: \w+ questions?)? (?:without|before) "
    rf"(?:first )?{_CALL} ({TOOL})(?: first)?"
)
_EITHER = re.compile(rf"(?:you must|always) {_CALL} either ({TOOL} or {TOOL})")
_BAN = re.compile(
    rf"(?:{NEVER}{_CALL} (?P<tools>{TOOL}(?:(?:,? (?:or|nor|and)|,) {TOOL})*)"
    rf"|(?P<subject>{TOOL}) (?:is (?:strictly )?(?:off[ -]limits|forbidden|prohibited|not allowed)"
    rf"|(?:must|should) (?:never|not) be (?:called|used|invoked))){FOR_GOOD}"
)
_NO_TOOLS = re.compile(rf"{NEVER}(?:call|use) (?:any )?tools{FOR_GOOD}")
_LIMIT = r"(?:(?:at most|only|no more than|up to|a maximum of|exactly|at least|more than|just) )?"
_PER_TURN = (
    r"(?: (?:per|in (?:a|one|each|a single)|each) (?:user )?(?:turn|request|question|conversation"
    rf"|session|{ANSWER}))?"
)
_TIMES = re.compile(
    rf"(?:{NEVER}|{LEAD}(?:(?:may|can) )?)(?:only )?(?:{_CALL} (?P<tool>{TOOL})|make|get) {_LIMIT}{AMOUNT}"
    rf"(?: times?|(?<=ce)| (?:(?P<counted>{TOOL})|tool) calls?| calls? to (?P<target>{TOOL})){_PER_TURN}"
)
_B = rf"(?:you )?(?:(?:ever|can) )?(?:{_CALL} |any call to |{_PLAIN}{{1,40}} (?:with|using|via) )?"
_DONE = r"(?:first )?(?:you(?: have|'ve)? )?(?:first |successfully )?(?:\w+ )?"
_HAS_RUN = rf"(?: first| (?:has|have|returns?|succeeds|confirms|is){_PLAIN}*|{_PURPOSE})"
_ORDERS = [
    re.compile(pattern)
    for pattern in (
        rf"{LEAD}(?:{_CALL} |{_PLAIN}{{1,60}} (?:with|using|via) )(?P<a>{_TOOLS})"
        rf"(?: first)?{_PURPOSE},? (?:before|prior to) {_B}(?P<b>{TOOL}(?:,? (?:or|and) {TOOL})*){_PURPOSE}",
        rf"(?:before|prior to) {_B}(?P<b>{TOOL}),? {LEAD}(?:{_CALL} |{_PLAIN}{{1,60}} (?:with|using"
        rf"|via) )(?P<a>{_TOOLS})(?: first)?{_PURPOSE}",
        rf"(?P<a>{TOOL}) (?:must|should) (?:always )?be \w+ before {_B}(?P<b>{TOOL})",
        rf"{LEAD}(?:(?:may|can) )?(?:only {_CALL} (?P<b>{TOOL})|{_CALL} (?P<c>{TOOL}) only) (?:after"
        rf"|once) {_DONE}(?P<a>{_TOOLS}){_HAS_RUN}",
        rf"{NEVER}{_CALL} (?P<b>{TOOL}) (?:before|until|without|unless) {_DONE}(?P<a>{_TOOLS}){_HAS_RUN}",
    )
]
_THEN = re.compile(
    rf"{LEAD}{_CALL} (?:the tools in this order: )?{TOOL}(?: first)?{_PURPOSE}"
    r"(?:(?:[,;]? (?:and )?(?:only )?(?:then|followed by|finally|after that),?| ?(?:->|→)) "
    rf"(?:{_CALL} )?{TOOL}{_PURPOSE})+"
)
_VALUE = r"""(?P<value>["'`][\w.:/-]+["'`]|-?\d+(?:\.\d+)?|true|false|\w+(?:-\w+)+|(?-i:[A-Z]{2,6}))"""
_IS_SET_TO = (
    rf"""[`'"]?(?: (?:argument|parameter))?(?: (?:of|in|for) (?:the )?\S+(?: tool)?)?"""
    rf"""(?: ?= ?|(?: set)? (?:to|as) | ){_VALUE}`?(?=[.,]?$| (?:to|when|in|on|for every)\b)"""
)
_TRANSFER = re.compile(
    rf"(?:(?P<never>{NEVER})|(?P<lead>{LEAD}))(?:transfer|delegate|route|hand(?: off| over)?)"
    r"(?: (?:back|control|everything|(?:the|all|every) (?:user|customer|caller|conversation|requests?"
    r"|messages?)))*(?: off| over)?"
    rf" to (?:the )?(?P<target>[\w-]+)(?P<noun> (?:sub-?)?agent)?(?: immediately)?{FOR_GOOD}",
    re.I,
)
_MAX_STEPS = 30
_WAITS = re.compile(r"\b(?:ask|wait|greet|confirm|approv|collect|gather|clarif|prompt the|request)\w*", re.I)


def compile_tool_use(
    directive: Directive, tools: Tools, *, is_stated: bool, has_one_path: bool
) -> Iterator[ToolRule]:
    """`is_stated` is for a rule from the settings, which its user means for every run.

    With `has_one_path`, the instruction orders a call of every tool, so none is another way to do the work.
    """
    if directive.context >= Reach.CONDITIONAL:
        return
    whole = read_tools(directive.body.text, tools)
    # These name their own occasion, so a heading over them changes nothing.
    is_plain = not CONDITION.search(whole.text.replace("unless", ""))
    if is_plain and (rules := [*_order(whole), *compile_confirmation(whole, tools, directive.context)]):
        yield from rules
        return
    for clause in (
        directive.clauses if len(whole.tools) == 1 and directive.context is Reach.EVERYWHERE else ()
    ):
        yield from _argument(clause, whole, tools)
    if directive.reach is not Reach.EVERYWHERE:
        return
    if _THEN.fullmatch(whole.text):
        yield from (tool_checks.in_order(*pair) for pair in pairwise(whole.tools) if pair[0] != pair[1])
    for clause in directive.clauses:
        reading = read_tools(clause.text, tools)
        if len(directive.clauses) > 1:
            yield from _order(reading)
        yield from _how_often(clause, reading)
        yield from _transfer(clause, tools, is_stated=is_stated)
        yield from _must_call(clause, reading, tools, is_stated=is_stated, has_one_path=has_one_path)
        if not directive.steps:
            yield from _never_call(reading)


def step_tools(directive: Directive, tools: Tools) -> list[str]:
    """The tools that a directive plainly orders to be called."""
    if directive.reach is not Reach.EVERYWHERE:
        return []
    readings = [read_tools(clause.text, tools) for clause in directive.clauses]
    if directive.steps and (match := re.fullmatch(rf"{_PLAIN}+ \(({TOOL})\)", readings[0].text)):
        return readings[0].named(match[1])  # "Fetch it (get_order)."
    return [
        tool
        for reading in readings
        if (match := _called(reading)) and not re.match(r",? (?:for|on) ", match["purpose"])
        for tool in reading.named(match["tools"])
    ]


def _called(reading: Reading) -> re.Match[str] | None:
    match = reading.tools and (_MUST.fullmatch(reading.text) or _MUST_WITH.fullmatch(reading.text))
    if not match or (
        match.re is _MUST_WITH and not re.match(r"(?!you|i |the |it )[a-z]+(?<!s)\b", match["purpose"])
    ):
        return None
    return None if NEGATION.search(match["purpose"]) else match


def _must_call(
    clause: Directive, reading: Reading, tools: Tools, *, is_stated: bool, has_one_path: bool
) -> Iterator[ToolRule]:
    if match := _NO_ANSWER_WITHOUT.fullmatch(reading.text) or _EITHER.fullmatch(reading.text):
        yield tool_checks.must_call(*reading.named(match[1]), every_turn="must" not in reading.text)
    if not (match := _called(reading)) or not _is_reached(clause):
        return
    named, lead = reading.named(match["tools"]), match["lead"]
    every_turn = match["fronted"] or match["every"] or ""
    insists = re.search(r"\b(?:always|must|sure|ensure|required|have to|need to|job|task)\b", lead)
    comes_first = match["first"] or re.search(r"\b(?:first|start|begin)\b", lead)
    is_all_it_has = set(tools) - CONTROL_TOOLS == set(named)
    # "Use X to do Y" is for when Y is wanted, unless Y is all that the agent does.
    has_topic = re.match(r",? (?:for|on) (?!the )", match["purpose"]) and not re.search(
        r"user's|request", match["purpose"]
    )
    is_certain = (
        is_stated
        or every_turn
        or (insists and (comes_first or not match["purpose"]))
        or (not has_topic and (clause.steps or comes_first) and (insists or has_one_path))
        or (
            not has_topic
            and is_all_it_has
            and (insists or match["verb"] == "call" or not any(map(is_write, named)))
        )
    )
    for tool in named if is_certain else ():
        is_each_turn = "always" in lead or bool(
            every_turn and not re.search("conversation|session", every_turn)
        )
        yield tool_checks.must_call(tool, every_turn=is_each_turn)


def _is_reached(clause: Directive) -> bool:
    """A step may never come if an earlier one waits for the user or turns off."""
    if len(clause.steps) > _MAX_STEPS:
        return False
    earlier = [step.whole_text for step in clause.steps[:-1]]
    own = without_bold(clause.block.text).partition(clause.text)[0] if clause.block else ""
    is_later = clause.steps or re.match(r"\W*(?:then|next|finally|after)", clause.bare)
    return not is_later or not any(
        _WAITS.search(text) or CONDITION.search(text.lower()) for text in (*earlier, own)
    )


def _never_call(reading: Reading) -> Iterator[ToolRule]:
    if _NO_TOOLS.fullmatch(reading.text):
        yield tool_checks.call_no_tool()
    elif match := _BAN.fullmatch(reading.text):
        yield from map(tool_checks.never_call, reading.named(match["tools"] or match["subject"]))


def _how_often(clause: Directive, reading: Reading) -> Iterator[ToolRule]:
    match = _TIMES.fullmatch(reading.text)
    bound = match and bound_of(Directive(reading.text), match)
    if not match or not bound:
        return
    if "only" in reading.text or "just" in reading.text or not _is_reached(clause):
        bound = Bound(0, bound.high)
    tool = reading.named(match["tool"] or match["counted"] or match["target"])
    if (tool or "tool call" in reading.text) and bound != Bound(0, float("inf")):
        yield tool_checks.how_often(tool[0] if tool else None, bound)


def _order(reading: Reading) -> Iterator[ToolRule]:
    matches = (pattern.fullmatch(reading.text) for pattern in _ORDERS) if len(reading.tools) > 1 else ()
    if match := next(filter(None, matches), None):
        later = reading.named(match["b"] or match["c"])
        pairs = product(reading.named(match["a"]), later)
        yield from (tool_checks.in_order(first, second) for first, second in pairs if first != second)


def _argument(clause: Directive, sentence: Reading, tools: Tools) -> Iterator[ToolRule]:
    whole = re.sub(rf"\b(?:when|whenever|every time) (?:you )?{_CALL} {TOOL},? ?", "", sentence.text)
    text = read_tools(clause.text, tools).text
    insists = re.match(rf"{LEAD}(?:pass|set|{_CALL})\b", text) and re.search(r"\b(?:always|must)\b", text)
    if not insists or CONDITION.search(whole) or has_fronted_condition(whole):
        return
    if NEGATION.search(text) or re.search(r"\b(?:or|first|for (?!every))\b", text):
        return
    (tool,) = sentence.tools
    for name in parameters_of(tool, tools):
        if match := re.search(rf"\b{re.escape(name)}{_IS_SET_TO}", clause.text, re.I):
            value = match["value"].strip("\"'`")
            is_variable = name.lower() in value.lower() or (match["value"][0] == "`" and "_" in value)
            if value not in tools and not is_variable:
                yield tool_checks.fixed_argument(tool, name, value)


def _transfer(clause: Directive, tools: Tools, *, is_stated: bool) -> Iterator[ToolRule]:
    match = _TRANSFER.fullmatch(re.sub(r"[`'\"*](?!t )", "", clause.text).strip(" .!"))
    if not match or match["target"] in tools:
        return
    target, known = match["target"], transfer_targets(tools)
    if known is None:
        is_an_agent = "_" in target or re.search("[a-z][A-Z]", target) or clause.quotes() or is_stated
    else:
        is_an_agent = not {target.lower(), f"{target.lower()}_agent"}.isdisjoint(map(str.lower, known))
    insists = is_stated or re.search(r"\b(?:always|all|every\w*|immediately)\b", match[0], re.I)
    if is_an_agent and (match["never"] or insists) and not clause.steps and _is_reached(clause):
        yield tool_checks.transfer(target, banned=bool(match["never"]))
