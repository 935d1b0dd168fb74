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
_ASKS_FOR_CODE = re.compile(r"\b(?:return|output|write|generate) (?:\w+ ){0,4}(?:code|script|sql|yaml)\b(?! (?:block|fenc))")
_WAIVES = re.compile(r"\b(?:skip|directly|without|no need|instead|from (?:your|memory))\b")
# What a directive speaks of if it changes a rule with such a summary.
_SUBJECTS = [
    (re.compile(summary), re.compile(subject))
    for summary, subject in {
        r"^(?:at most|exactly|\d+ to)": rf"\b(?:longer|length|exceed|elaborat\w+|(?:more|full|in) detail|detailed {ANSWER}"
        r"|\d+ (?:words|sentences|characters|paragraphs|lines|bullets?))\b",
        r"^in [A-Z]": rf"\b(?:languages?|{'|'.join(SCRIPT_OF)})\b",
        r"^JSON": r"\b(?:plain text|prose|natural language|markdown(?! (?:tick|code|fenc|block|back))|conversational\w*)\b",
        r"^JSON with": r"\{|\bomit|\b(?:field|key)s?\b",
        r"^no (?:markdown|tables|bullet|code|headings)": r"\b(?:markdown|tables?|bullet\w*|code blocks?|bold)\b",
        r"^no emoji": r"\bemojis?\b",
        r"^no links": r"\b(?:links?|urls?)\b",
    }.items()
]


class Exceptions:
    def __init__(self, directives: Sequence[Directive]) -> None:
        self._directives = directives
        self._special = [each for each in directives if each.reach is not Reach.EVERYWHERE]
        cases = [
            each for each in self._special if each.reach is Reach.CONDITIONAL and _SPEAKS.search(each.bare)
        ]
        self.replies = tuple(quote for each in cases for quote in each.quotes())
        self._allows_asides = any(
            not re.search(r"json|\{", each.text, re.I) and not each.items for each in cases
        ) or any(
            _TALKS_TO_THE_USER.search(each.bare) and not NEGATION.search(each.bare) for each in directives
        )

    def lift(self, rule: Rule, source: Directive) -> bool:
        """Whether another directive may allow what the rule forbids."""
        if rule.summary == "no markdown" and any(_ASKS_FOR_CODE.search(each.bare) for each in self._directives):
            return True  # Its comments and operators look like markdown.
        if isinstance(rule, TextRule):
            special = [
                each for each in self._special if each is not source and each.reach is Reach.CONDITIONAL
            ]
            return any(
                subject.search(each.bare) and not NEGATION.search(each.bare)
                for summary, subject in _SUBJECTS
                if summary.match(rule.summary)
                for each in special
            )
        if isinstance(rule, ToolRule) and rule.bans:
            others = [each for each in self._directives if each is not source]
            return any(self._names(each, rule.bans) and _permits(each) for each in others)
        if isinstance(rule, ToolRule) and rule.needs:
            others = [
                each for each in self._special if each is not source and each.reach is Reach.CONDITIONAL
            ]
            if rule.topic == "transfers":
                return any(
                    re.search(r"\b(?:transfer|delegate|route|yourself)\b", each.bare) for each in others
                )
            return any(
                (self._names(each, rule.needs) or "tool" in each.bare or "answer directly" in each.bare)
                and (
                    _WAIVES.search(each.bare)
                    or re.search(r"(?:not|n't|never) (?:call|use|need)|\bonly\b", each.bare)
                )
                for each in others
            )
        return False

    def adapt(self, rule: Rule) -> Rule:
        """Where the instruction provides for a question or a refusal, a rule on form leaves room for it."""
        is_relaxed = isinstance(rule, TextRule) and rule.binds is Binds.REPLY and self._allows_asides
        return replace(rule, binds=Binds.WORK) if isinstance(rule, TextRule) and is_relaxed else rule

    @staticmethod
    def _names(directive: Directive, name: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", directive.text) is not None


def _permits(directive: Directive) -> bool:
    if re.search(r"\b(?:unless|except\w*|only)\b", directive.bare):
        return True
    calls = (
        re.search(r"\b(?:call|use|invoke|run|transfer|delegate|route)\b", each.bare)
        for each in directive.clauses
    )
    return any(call and not NEGATION.search(call.string[: call.start()]) for call in calls)
