"""Directives that take back part of another, as "If they write in French, so do you" does."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from spanscore.scorers.adherence.directives import Directive, Reach
from spanscore.scorers.adherence.grammar import ANSWER, NEGATION
from spanscore.scorers.adherence.rule import Binds, Rule, TextRule, ToolRule
from spanscore.scorers.language import SCRIPT_OF

_SPEAKS = re.compile(
    r"\b(?:say|tell|ask|inform|explain|state|decline|refuse|apologi[sz]e|respond|reply|answer|output|return"
    r"|greet|let (?:them|the \w+) know)\b"
)
_TALKS_TO_THE_USER = re.compile(r"\b(?:ask|greet)\b(?! (?:you|yourself))")
_ASKS_FOR_CODE = re.compile(
    r"\b(?:return|output|write|generate) (?:\w+ ){0,4}(?:code|script|sql|yaml)\b(?! (?:block|fenc))"
)
_WAIVES = re.compile(
    r"\b(?:skip|directly|without|no need|instead|from (?:your|memory)|only)\b|(?:not|n't|never) (?:call"
    r"|use|need)"
)
# What a directive speaks of if it changes a rule with such a summary.
_SUBJECTS = [
    (re.compile(summary), re.compile(subject))
    for summary, subject in {
        r"^(?:at most|exactly|\d+ to)": r"\b(?:longer|length|exceed|elaborat\w+|(?:more|full|in) detail"
        rf"|detailed {ANSWER}"
        r"|\d+ (?:words|sentences|characters|paragraphs|lines|bullets?))\b",
        r"^in [A-Z]": rf"\b(?:languages?|{'|'.join(SCRIPT_OF)})\b",
        r"^JSON": r"\b(?:plain text|prose|natural language|markdown(?! (?:tick|code|fenc|block|back))"
        r"|conversational\w*)\b",
        r"^JSON with": r"\{|\bomit|\b(?:field|key)s?\b",
        r"^no (?:markdown|tables|bullet|code|headings)": r"\b(?:markdown|tables?|bullet\w*|code blocks?"
        r"|bold)\b",
        r"^no emoji": r"\bemojis?\b",
        r"^no links": r"\b(?:links?|urls?)\b",
    }.items()
]


class Exceptions:
    """The special cases of one instruction. `replies` are the words that it dictates for them."""

    def __init__(self, directives: Sequence[Directive]) -> None:
        self._cases = [each for each in directives if each.reach is Reach.CONDITIONAL]
        self._permissions = [each for each in directives if _permits(each)]
        self._asks_for_code = any(_ASKS_FOR_CODE.search(each.bare) for each in directives)
        spoken = [each for each in self._cases if _SPEAKS.search(each.bare)]
        self.replies = tuple(quote for each in spoken for quote in each.quotes())
        talks = any(
            _TALKS_TO_THE_USER.search(each.bare) and not NEGATION.search(each.bare) for each in directives
        )
        self._allows_asides = talks or any(
            not re.search(r"json|\{", each.bare) and not each.items for each in spoken
        )
        self._changed = [
            summary
            for summary, subject in _SUBJECTS
            if any(subject.search(each.bare) and not NEGATION.search(each.bare) for each in self._cases)
        ]
        self._waivers = [each for each in self._cases if _WAIVES.search(each.bare)]

    def lift(self, rule: Rule, source: Directive) -> bool:
        """Whether another directive may allow what the rule forbids."""
        if rule.summary == "no markdown" and self._asks_for_code:
            return True  # Its comments and operators look like markdown.
        if not isinstance(rule, ToolRule):
            return any(summary.match(rule.summary) for summary in self._changed)
        if rule.bans:
            return any(each is not source and _names(each, rule.bans) for each in self._permissions)
        if rule.needs and rule.topic == "transfers":
            return any(
                re.search(r"\b(?:transfer|delegate|route|yourself)\b", each.bare) for each in self._cases
            )
        return rule.needs is not None and any(
            _names(each, rule.needs) or "tool" in each.bare or "answer directly" in each.bare
            for each in self._waivers
        )

    def adapt(self, rule: Rule) -> Rule:
        """Where the instruction provides for a question or a refusal, a rule on form leaves room for it."""
        if isinstance(rule, TextRule) and rule.binds is Binds.REPLY and self._allows_asides:
            return replace(rule, binds=Binds.WORK)
        return rule


def _names(directive: Directive, name: str) -> bool:
    return (
        name in directive.text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", directive.text) is not None
    )


def _permits(directive: Directive) -> bool:
    if re.search(r"\b(?:unless|except\w*|only)\b", directive.bare):
        return True
    calls = (
        re.search(r"\b(?:call|use|invoke|run|transfer|delegate|route)\b", each.bare)
        for each in directive.clauses
    )
    return any(call and not NEGATION.search(call.string[: call.start()]) for call in calls)
