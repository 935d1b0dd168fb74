"""Whether a clause is an order about the agent's whole answer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum

from spanscore.scorers.adherence.directives import Directive, Reach
from spanscore.scorers.adherence.grammar import ANSWER
from spanscore.scorers.adherence.tool_names import Tools, read_tools
from spanscore.scorers.adherence.units import ORDINAL
from spanscore.scorers.text import stems, words
from spanscore.scorers.tool_calls import is_write

_LEAD = (
    r"\W*(?:(?:please|always|never|only|just|also|then|first|finally|and|but|do not|don't|you|must"
    r"|should|will"
    r"|shall|(?:need|have|want|like) (?:you )?to|not|(?:make|be) sure (?:to|you)|remember to|(?:can"
    r"|could|would) you"
    r"|let's|i|i'd|would|now|however|strictly|help me|your \w+ is to),? )*"
)
_WHOLE = re.compile(
    rf"\b(?:your|the|all|each|every|any|final|entire|whole|keep|limit) {ANSWER}\b"
    r"(?! (?:of|from|fields?|keys?|to (?!\d|a max|at most|under|no more|one|two|three|a single))\b)"
    rf"|^\W*{ANSWER} (?:must|should|format|length|language)|\bfinal result\b|^\W*(?:it|the "
    rf"(?:json )?object|the json) must .{{0,30}}\bkeys\b"
    rf"|^{_LEAD}(?:answer|respond|reply|speak|communicate|talk|output|return)\b"
)
# The clause tells of someone else's words, or of something that goes elsewhere than to the reader.
_NOT_THE_ANSWER = re.compile(
    rf"^{_LEAD}(?:(?:ask|tell|remind|instruct|prompt|invite|let|inform|have) (?:the |them)|(?:call|pass"
    r"|invoke|save|store|send) )"
    r"|^\W*(?:the |a |an |each |this )?(?:\w+ )?(?:users?|customers?|callers?|guests?|they|tools?"
    r"|agents?|api|input|system)"
    r"(?:'s? \w+)? (?:will|may|can|must|should|is|are|has|have|\w+s)\b"
    r"|\byou(?: will|'ll)? (?:receive|get|be (?:given|provided|shown))\b|\byou are (?:given|provided)\b"
    rf"|\b(?:tool|argument|parameter|sub-?agent|state key)s?\b|\b(?:function|api|agent|model)(?:'s)? {ANSWER}"
    r"|\"[^\"]*\" (?:to|for) [a-z]+ (?:your|or|,)|\bto (?:indicate|confirm|select|choose|proceed|continue)\b"
    rf"|\btheir {ANSWER}|^{_LEAD}(?:suggest|recommend|explain|say|mention|note|state|advise|warn) that\b"
    r"|^\W*\[|^\(.*\)\W*$"
)
_PARTS = (
    r"(?:section|field|title|heading|subject|query|queries|column|cell|key|value|file|comment|prompt"
    r"|code|name)s?\b"
)
_OF_A_PART = re.compile(
    rf"\b(?:in|for|of|inside|within|under) (?:the|each|every|that|this|a|any|your) (?:\S+ ){{0,2}}?{_PARTS}"
)
_PLACE = re.compile(
    r"\b(?:in|inside|within|for) (?:the|your|each|an?) (?:entire |whole )?([a-z]+)[a-z ]{0,15}\W*$"
)
_NAMED = re.compile(
    rf"{_LEAD}(?:(?:keep|limit) (?:the |your |all )?(?!it\b|things|to\b|under|your|the|all|length|number"
    r"|each|every|an?\b)(?P<object>[a-z]+)"
    rf"|(?:the|your|all|every) (?!total|length|number|max|min|word|letter|very|{ORDINAL})(?:entire "
    r"|whole |final )?"
    r"(?P<subject>[a-z]+(?: [a-z]+)?) (?:must|should))"
)
_PRODUCES = re.compile(
    rf"{_LEAD}(?:write|rewrite|draft|create|generate|provide|give|list|summari[sz]e|explain|describe|present"
    r"|suggest|produce|compose|recommend|identify|extract|outline|conclude|show|make an?|come up)\b"
    r"(?! (?:it|them|in|only in|as)\b)"
)
_SHAPES = re.compile(
    rf"{_LEAD}(?:write|give|use|keep|limit|stay|be|make|ensure|include|add|put|wrap|enclose|format|separate|mark|start|begin|end"
    r"|finish|close|sign|say|mention|avoid|refrain|exclude|highlight|italicize|bold|capitalize|repeat|structure|organi[sz]e"
    r"|nest|maintain|classify|label|choose|exceed|expand|turn|tell|specify|no|max\w*|min\w*|at (?:most"
    r"|least)|under|up to|\d+"
    r"|(?:valid )?json|plain text|all|in|at the|english|before)\b"
    r"|.*\b(?:must|should|shall|needs?|has to|want|(?:would|'d) like|allowed|forbidden|please|make sure)\b"
)
_BANS = re.compile(
    rf"{_LEAD}(?<!not )(?:no|avoid|refrain|steer clear)\b|{_LEAD}(?:never|do not|don't|not) (?:use|say"
    r"|mention"
    r"|include|write|add|put|wrap)\b"
)


class Scope(Enum):
    WHOLE = "The clause names the answer, or the instruction asks for one thing only."
    UNSAID = "It may be about the answer, or about one of several things in it."
    OTHER = "It is about something else."


class Tasks:
    """The things that an instruction asks the agent to write."""

    def __init__(self, directives: Sequence[Directive], tools: Tools) -> None:
        clauses = [each.bare for directive in directives for each in directive.clauses]
        orders = [each for each in clauses if _PRODUCES.match(each) and not _WHOLE.search(each)]
        parts = [each for each in directives if each.context is Reach.UNDER_A_TOPIC and each.is_listed]
        self._tools = tools
        has_sections = any(
            re.search(r"\b(?:sections|headings|fields|parts)\b[^.]*:", each) for each in clauses
        )
        self._is_single = len(orders) + len(parts) + has_sections <= 1
        self._words = set(stems(words(" ".join(orders))))
        self._has_fields = any("json" in each for each in clauses)
        # Then what it writes may be meant for a file or a message.
        self._can_write = any(map(is_write, tools))

    def scope_of(self, clause: Directive, directive: Directive) -> Scope:
        bare = clause.bare.replace("*", "").replace("’", "'")
        lead = directive.body.bare[: directive.body.text.find(clause.text)].replace("*", "")
        if _NOT_THE_ANSWER.search(bare) or (self._tools and read_tools(clause.text, self._tools).tools):
            return Scope.OTHER
        if directive.steps:
            # A step's words are about that step, unless they name the answer at the end.
            is_final = directive.is_last_step or re.search(rf"\b(?:final|your {ANSWER})\b", bare)
            return Scope.WHOLE if is_final and _WHOLE.search(bare) else Scope.OTHER
        if whole := _WHOLE.search(bare):
            is_a_field = self._has_fields and "message" in whole[0]
            return Scope.OTHER if is_a_field or re.match(rf"\W*{_OF_A_PART.pattern}", bare) else Scope.WHOLE
        place = _PLACE.search(bare)
        is_elsewhere = place and _BANS.match(bare) and not (self._is_single and self._asks_for(place[1]))
        if is_elsewhere or _NOT_THE_ANSWER.search(lead) or _OF_A_PART.search(bare):
            return Scope.OTHER
        if _BANS.match(bare):
            return Scope.WHOLE
        is_an_order = _PRODUCES.match(bare) or _SHAPES.match(bare)
        is_for_a_tool = self._tools and re.search(rf"\b{_PARTS}", bare) and "sections" not in bare
        is_sent = self._can_write and not re.match(
            rf"{_LEAD}(?:max|at most|keep it|be|use|say|include the)", bare
        )
        if not is_an_order or is_for_a_tool or is_sent or directive.reach is Reach.AFTER_A_CONDITION:
            return Scope.OTHER
        is_plain = not self._has_fields or "json" in bare
        named = _NAMED.match(bare)
        is_the_task = not named or self._asks_for(named["object"] or named["subject"])
        return Scope.WHOLE if self._is_single and is_plain and is_the_task else Scope.UNSAID

    def _asks_for(self, noun: str) -> bool:
        return not self._words.isdisjoint(stems(noun.split()))
