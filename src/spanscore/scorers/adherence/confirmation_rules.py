"""Reading "ask the user before you do X", and which tools do X."""

from __future__ import annotations

import re
from collections.abc import Iterator

from spanscore.scorers.adherence import tool_checks
from spanscore.scorers.adherence.directives import Reach
from spanscore.scorers.adherence.grammar import (
    LEAD,
    NEGATION,
    NEVER,
)
from spanscore.scorers.adherence.rule import ToolRule
from spanscore.scorers.adherence.tool_names import (
    TOOL,
    Reading,
    Tools,
)
from spanscore.scorers.text import key_words, stems, words
from spanscore.scorers.tool_calls import is_write

_CONSENT = r"(?:confirm\w*|approv\w+|permission|consent|go-ahead|agree\w*)"
_CONFIRMS = [
    re.compile(pattern)
    for pattern in (
        r"(?:before|prior to) (?P<action>.+?), (?P<ask>(?=you |always |ask|get|confirm"
        rf"|obtain).*\b{_CONSENT}.*)",
        rf"(?!{NEVER})(?P<ask>.*\b{_CONSENT}.*?) (?:before|prior to) (?P<action>.+)",
        rf"{NEVER}(?P<action>.+?) (?P<ask>(?:without|until|unless|before) .*\b{_CONSENT}.*)",
        rf"{LEAD}(?=.*\bonly\b)(?:only )?(?P<action>.+?)(?: only)? (?P<ask>(?:after|once) .*\b{_CONSENT}.*)",
        rf"(?P<action>{TOOL}) (?P<ask>(?:requires|needs) .*\b{_CONSENT}.*)",
    )
]
_USER = r"\b(?:user|customer|guest|client|caller|patient|member|traveller|traveler|them|their|they)s?\b"
_NO_ONE_ELSE = re.compile(
    r"(?:\b(?:for|get|getting|obtain|without|require|requires|needs)) (?:an? |explicit "
    rf"|clear )*{_CONSENT}(?! (?:from|of|by|number|code))"
)
_LIMITED = re.compile(
    r"\d|\b(?:over|above|more than|large|high|destructive|irreversible|sensitive|risky|major|outside"
    r"|that (?!update|modif|chang))\b"
)


def compile_confirmation(reading: Reading, tools: Tools, context: Reach) -> Iterator[ToolRule]:
    if not re.search(_CONSENT, reading.text):
        return
    match = next(filter(None, (pattern.fullmatch(reading.text) for pattern in _CONFIRMS)), None)
    if match is None or _LIMITED.search(re.sub(TOOL, "", match["action"])) or reading.named(match["ask"]):
        return
    ask, action = match["ask"], match["action"].partition("(e.g")[0]
    # "Confirm the user's identity" asks for no consent, and "a manager's approval" is not the user's.
    asks_the_user = _NO_ONE_ELSE.search(ask) or re.search(
        rf"{_USER}(?:'s)? (?:\w+ ){{0,2}}{_CONSENT}|{_CONSENT}\b.*\b(?:with|from) (?:the )?{_USER}", ask
    )
    if not asks_the_user or NEGATION.search(ask.removeprefix("without")):
        return
    guarded = reading.named(action)
    if not guarded and context is Reach.EVERYWHERE:
        guarded = _tools_that_do(action, ask, tools)
    if guarded:
        yield tool_checks.confirm_first(guarded)


def _tools_that_do(action: str, ask: str, tools: Tools) -> list[str]:
    writes = [tool for tool in tools if is_write(tool) and not tool.startswith("transfer_to")]
    if re.search(r"\b(?:any|every|all) (?:\w+ )?(?:actions?|changes?)\b|^acting", action) or (
        re.search(r"\b(?:actions|changes)\b", ask) and re.search(r"\bthem\b", action)
    ):
        return writes
    said = set(stems(words(action)))
    said |= {"reserv"} if "book" in said else set()
    by_verb = [tool for tool in writes if stems(key_words(tool))[0] in said]
    by_object = [tool for tool in by_verb if said & set(stems(key_words(tool)[1:]))]
    has_object = len(said - {"ani", "anyth", "a", "an", "the", "you", "it", "reserv"}) > 1
    return by_object or (by_verb if len(by_verb) == 1 or not has_object else [])
