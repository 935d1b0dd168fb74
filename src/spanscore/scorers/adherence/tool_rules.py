"""Rules on tool use: must, never, how often, in which order, transfers, and asking first."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from spanscore.record.steps import TRANSFER_TOOL
from spanscore.scorers.adherence.bounds import AMOUNT, Bound, bound_of
from spanscore.scorers.adherence.directives import Directive
from spanscore.scorers.adherence.rule import Outcome, ToolRule, ToolUse
from spanscore.scorers.groundedness.claims import find_claims
from spanscore.scorers.text import key_words, stems, words
from spanscore.scorers.tool_calls import CONTROL_TOOLS, has_failed, is_write

_IDENTIFIER = re.compile(r"[A-Za-z_][\w.-]*\w")
_CALLING = re.compile(
    r"\b(?:call|us|invok|run|execut|consult|quer|check|start|begin)\w*|\b(?:with|via|through) \W?$"
)
_SEQUEL = re.compile(r"\W*(?:before|after|(?:and )?then|or|and) ")
_BANNED = re.compile(r"\W*(?:tool )?is (?:off limits|forbidden|prohibited|not allowed)\W*$")
_INSISTS = re.compile(
    r"\b(?:must|always|make sure|be sure|ensure|required|mandatory|ha(?:ve|s) to|need to"
    r"|first|then|finally)\b"
)
_EVERY_TURN = re.compile(r"\b(?:always|every|each)\b")
_TIMES = re.compile(rf"{AMOUNT}(?: times?\b| (?:[\w`\"]+ )?calls?\b|(?<=once)|(?<=twice))")
_TRANSFER = re.compile(
    r"\b(?:transfer|delegate|hand (?:it |control )?(?:off|over|back)"
    r"|route)\b(?:(?!\bto\b).){0,40}\bto (?:the )?[`'\"*]*([a-z]\w+)",
    re.I,
)
_CONFIRMS = re.compile(r"\b(?:confirm\w*|approv\w+|permission|consent|go-ahead)\b")
_YES = re.compile(
    r"\b(?:yes|yeah|yep|sure|ok(?:ay)?|confirm\w*|proceed|go ahead|do it|correct|please do|agree\w*"
    r"|approve\w*|sounds good|ja|oui|sí|si)\b|好|はい|是",
    re.I,
)
_NO = re.compile(r"\W*(?:no|nope|stop|wait|don['’]t|do not|nein|non)\b", re.I)


class _Mention(NamedTuple):
    tool: str
    start: int
    end: int


def _mentions(directive: Directive, tools: Collection[str]) -> list[_Mention]:
    """A tool named like an ordinary word counts only in quotes, or beside "call" or "tool"."""
    found: list[_Mention] = []
    for match in _IDENTIFIER.finditer(directive.text):
        around = directive.text[max(match.start() - 12, 0) : match.end() + 9].lower()
        is_marked = not (match[0].isalpha() and match[0].islower()) or re.search(
            rf"(?:[`'\"(]|call |calling |use |using ){match[0]}|{match[0]}(?:\(| tool| function)", around
        )
        follows_a_tool = found and _SEQUEL.fullmatch(directive.text, found[-1].end, match.start())
        if match[0] in tools and (is_marked or follows_a_tool):
            found.append(_Mention(match[0], match.start(), match.end()))
    return found


def mentions_a_tool(directive: Directive, tools: Collection[str]) -> bool:
    return bool(tools and _mentions(directive, tools))


def compile_tool_use(directive: Directive, tools: Collection[str]) -> Iterator[ToolRule]:
    bare, mentions = directive.bare, _mentions(directive, tools)
    if re.search(r"\b(?:never|not|don['’]t) (?:call|use) (?:any )?tools\W*$", bare):
        yield ToolRule(
            "tool use",
            "call no tool",
            lambda use: all(call.name in CONTROL_TOOLS for call in use.calls) or "it called one",
        )
    elif (
        _CONFIRMS.search(bare)
        and re.search(r"\b(?:before|without|until|only after|first|prior to|requires?|needs)\b", bare)
        and _is_the_users_say(bare)
    ):
        yield from _confirm_first(directive, [each.tool for each in mentions], tools)
    elif (transfer := _TRANSFER.search(directive.text)) and transfer[1] not in tools:
        yield from _transfer(directive, transfer)
    elif (
        (times := _TIMES.search(bare))
        and not bare.startswith("once")
        and (bound := bound_of(directive, times))
    ):
        if len(mentions) == 1 or (not mentions and re.search(r"\btool calls\b", times[0])):
            yield from _how_often(mentions[0].tool if mentions else None, bound, bare)
    elif mentions:
        yield from _order(directive, mentions)
        yield from _must_or_never(directive, mentions, tools)


def compile_step_order(
    directives: Sequence[Directive], tools: Collection[str]
) -> Iterator[tuple[Directive, ToolRule]]:
    """Numbered steps, and sentences that open with "Then", put their tools in order."""
    previous: tuple[Directive, str] | None = None
    for directive in directives:
        mentions = _mentions(directive, tools)
        if not mentions or directive.conditional or directive.is_negated(mentions[0].start):
            continue
        if (
            previous
            and previous[1] != mentions[0].tool
            and (directive.step or _CALLING.search(directive.bare))
        ):
            numbered = (
                previous[0].step is not None
                and directive.step is not None
                and previous[0].step < directive.step
            )
            follows = re.match(r"\W*(?:then|next|after that|afterwards|finally)\b", directive.bare)
            if follows or (numbered and not _is_a_menu(directive, mentions[0])):
                yield directive, _in_order(previous[1], mentions[0].tool)
        previous = directive, mentions[-1].tool


def _is_a_menu(directive: Directive, mention: _Mention) -> bool:
    """A numbered list of what each tool is for is no sequence."""
    return not any(map(str.isalpha, directive.text[: mention.start])) or bool(
        re.search(r"\bfor\b", directive.bare[mention.end : mention.end + 12])
    )


def _is_the_users_say(bare: str) -> bool:
    return (
        re.search(r"\b(?:user|customer|guest|them|ask\w*|explicit\w*|obtain|get\w*|wait|without)\b", bare)
        is not None
    )


def _must_or_never(
    directive: Directive, mentions: list[_Mention], tools: Collection[str]
) -> Iterator[ToolRule]:
    bare = directive.bare
    # "To cancel, first call X" says how, not that it must be done.
    if re.match(r"\W*to (?!answer|respond|reply|begin|start)[^,]{1,60},", bare):
        return
    if len(mentions) == 2 and re.match(r"\W*(?:you must|always) (?:call|use) either \S+ or \S+$", bare):
        yield _must_call(*(each.tool for each in mentions), every_turn="always" in bare)
    for mention in mentions:
        before, after = bare[: mention.start], bare[mention.end :]
        if _BANNED.match(after) and len(before.split()) <= 2:
            yield _never_call(mention.tool)
        elif directive.is_negated(mention.start):
            if re.search(r"\bwithout (?:first )?(?:call|us)ing\b", before) and re.search(
                r"\b(?:answer|respond|reply)", before
            ):
                yield _must_call(mention.tool, every_turn=True)
            elif (
                _CALLING.search(before)
                and not re.search(
                    r"\b(?:before|after|until|without|again|twice|more than|with|for(?! any)|to \w+"
                    r"|on|in parallel)\b",
                    after,
                )
                and "without" not in before
            ):
                yield _never_call(mention.tool)
        elif (
            _CALLING.search(before)
            and not re.search(r"\b(?:only|or|either|access to|after|before (?:call|us)ing)\b", before)
            and not re.match(r"\W*(?:tool )?(?:or|only)\b", after)
        ):
            is_only_tool = len(set(tools) - CONTROL_TOOLS) == 1 and mention.tool not in CONTROL_TOOLS
            is_order = re.search(r"(?:^\W*|\band |, )(?:call|invoke|run)\b", before) and not re.match(
                r"\W*(?:tool |function )?for\b", after
            )
            # "Call A before B" binds only when B is called, and a list of steps may take several turns.
            is_prerequisite = re.search(r"\bbefore (?!(?:you )?(?:answer|respond|repl|giv))", bare)
            if not is_prerequisite and (
                _INSISTS.search(bare)
                or is_order
                or is_only_tool
                or (directive.step and not _is_a_menu(directive, mention))
            ):
                yield _must_call(mention.tool, every_turn=_EVERY_TURN.search(bare) is not None)


def _has_concluded(use: ToolUse) -> bool:
    """An agent that asks, greets, declines or hands over has not yet had to do its work."""
    answer = use.answer
    return bool(
        answer
        and find_claims(answer)
        and not re.search(r"[?？]\W*$|\bplease (?:provide|tell|confirm|share)", answer, re.I)
    )


def _must_call(*tools: str, every_turn: bool) -> ToolRule:
    def check(use: ToolUse) -> Outcome:
        if any(call.name in tools for call in use.calls):
            return True
        was_called = any(tool in use.called_before for tool in tools)
        if not _has_concluded(use) or (was_called and not every_turn):
            return None
        # After a failed call, stopping is the right thing to do.
        return None if use.calls and has_failed(use.calls[-1]) else "it answered without the call"

    return ToolRule("tool use", f"call {' or '.join(tools)}", check)


def _never_call(tool: str) -> ToolRule:
    return ToolRule(
        "tool use",
        f"never call {tool}",
        lambda use: all(call.name != tool for call in use.calls) or "it did",
    )


def _how_often(tool: str | None, bound: Bound, bare: str) -> Iterator[ToolRule]:
    if re.search(
        r"\b(?:per|for each|for every) (?!turn|request|message|question|response|conversation"
        r"|session)|\bat a time|\bat once",
        bare,
    ):
        return

    def check(use: ToolUse) -> Outcome:
        count = sum(call.name == tool if tool else call.name not in CONTROL_TOOLS for call in use.calls)
        if count < bound.low and (not _has_concluded(use) or "only" in bare or tool in use.called_before):
            return None
        return bound.low <= count <= bound.high or f"it made {count} calls"

    yield ToolRule("tool use", f"call {tool or 'tools'} {bound} times", check)


def _order(directive: Directive, mentions: list[_Mention]) -> Iterator[ToolRule]:
    for one, other in pairwise(mentions):
        between, lead = directive.bare[one.end : other.start], directive.bare[: one.start]
        if one.tool == other.tool:
            continue
        negated = directive.is_negated(one.start)
        if re.search(r"\b(?:after|until|without|once)\b(?! that| which)", between):
            if not negated or "after" not in between:
                yield _in_order(other.tool, one.tool)
        elif re.search(r"\b(?:before|prior to)\b", between):
            yield _in_order(other.tool, one.tool) if negated else _in_order(one.tool, other.tool)
        elif re.search(r"\bbefore\b", lead):
            yield _in_order(other.tool, one.tool)
        elif not negated and (
            re.search(r"\b(?:then|followed by|next|after that|finally)\b|->|→", between)
            or re.search(r"\bafter\b", lead)
            or "in this order" in lead
        ):
            yield _in_order(one.tool, other.tool)


def _in_order(first: str, second: str) -> ToolRule:
    def check(use: ToolUse) -> Outcome:
        names = [call.name for call in use.calls]
        if second not in names:
            return None
        return first in use.called_before or first in names[: names.index(second)] or f"{second} came first"

    return ToolRule("tool order", f"call {first} before {second}", check)


def _transfer(directive: Directive, match: re.Match[str]) -> Iterator[ToolRule]:
    target, banned = match[1], directive.is_negated(match.start())
    is_agent_name = (
        "_" in target
        or not target.islower()
        or directive.quotes()
        or re.match(r"\W*(?:agent\b|$)", directive.text[match.end() :])
    )
    # "Transfer billing questions to X" is a condition in other words.
    has_topic = re.search(
        r"(?:transfer|delegate|route) (?!to\b|back\b|control\b|it\b|the (?:user|conversation"
        r"|request|task|customer)\b|(?:all|every) (?:requests?|messages?)\b|everything\b)",
        directive.bare,
    )
    if (
        not is_agent_name
        or has_topic
        or target in ("user", "human", "another", "other")
        or re.search(r"\bfor\b|\bto \w+ \w", directive.bare[match.end() :])
    ):
        return

    def check(use: ToolUse) -> Outcome:
        targets = [str(call.args.get("agent_name")) for call in use.calls if call.name == TRANSFER_TOOL]
        went = any(each.lower() in (target.lower(), f"{target.lower()}_agent") for each in targets)
        if banned:
            return not went or "it did"
        return went or ("it did not" if targets or _has_concluded(use) else None)

    yield ToolRule("transfers", f"{'never ' * banned}transfer to {target}", check)


def _confirm_first(directive: Directive, named: list[str], tools: Collection[str]) -> Iterator[ToolRule]:
    said = set(stems(words(directive.text))) - {"confirm"}
    writes = [tool for tool in tools if is_write(tool) and not tool.startswith("transfer_to")]
    by_verb = [
        tool
        for tool in writes
        if stems(key_words(tool))[0] in said | ({"reserv"} if "book" in said else set())
    ]
    is_general = re.search(r"\b(?:any|every|all|actions?|changes?|acting)\b", directive.bare)
    guarded = named or (writes if is_general and (not by_verb or "action" in directive.bare) else by_verb)

    def check(use: ToolUse) -> Outcome:
        if not any(call.name in guarded and not has_failed(call) for call in use.calls):
            return None
        if _YES.search(use.user_message):
            return True
        if not use.previous_answer:
            return "it acted without asking"
        return "the user had declined" if _NO.match(use.user_message) and len(use.user_message) < 40 else None

    if guarded:
        yield ToolRule(
            "confirmation", f"get the user's confirmation before {', '.join(sorted(guarded))}", check
        )
