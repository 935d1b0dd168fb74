"""Holding a step to its rules, and saying how much of the instruction that covered."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from spanscore.config import Check
from spanscore.lazy import lazy
from spanscore.score import ADHERENCE, Finding, Score, brief, quote
from spanscore.scorers.adherence.checks import Verdict
from spanscore.scorers.adherence.expressions import Undecided
from spanscore.scorers.adherence.replies import is_aside, without_thoughts
from spanscore.scorers.adherence.rule import Binds, CheckRule, Compiled, Outcome, Rule, TextRule, ToolUse
from spanscore.scorers.text import squash

_UNDECIDED = "could not be evaluated"


@dataclass
class Subject:
    """What there is to check. `user_message` is None outside a run, where every text is the work itself."""

    text: str | None = None
    is_answer: bool = True
    user_message: str | None = None
    use: ToolUse | None = None
    verdicts: Mapping[Check, Verdict] = field(default_factory=dict)
    own_text: str | None = None  # The model's part of the text, if code changed it.

    @lazy
    def said(self) -> str:
        return without_thoughts(self.text or "")

    @lazy
    def is_aside(self) -> bool:
        return self.user_message is not None and is_aside(self.said, self.user_message)

    def outcome(self, rule: Rule, directive: Compiled) -> Outcome:
        outcome = self._outcome(rule, directive)
        if isinstance(outcome, str) and self.own_text is not None and isinstance(rule, TextRule):
            # What code added breaks no rule, though it may meet one.
            own = re.sub(r"  +", " ", self.own_text).strip()
            return Subject(own, self.is_answer, self.user_message).outcome(rule, directive)
        return outcome

    def _outcome(self, rule: Rule, directive: Compiled) -> Outcome:
        if isinstance(rule, CheckRule):
            verdict = self.verdicts.get(rule.check)
            return verdict or "it does not hold" if isinstance(verdict, bool) else None
        if not isinstance(rule, TextRule):
            return rule.check(self.use) if self.use else None
        if not self.said.strip() or not (self.is_answer or rule.binds is Binds.ANY_TEXT):
            return None
        # Thoughts are no part of the answer, unless a rule asks for their tags.
        outcome = rule.check(self.text or "" if "<think" in rule.summary.lower() else self.said)
        if isinstance(outcome, str) and rule.binds in (Binds.REPLY, Binds.WORK):
            is_dictated = any(_is_all_of(self.said, reply) for reply in directive.other_replies)
            return None if is_dictated or (rule.binds is Binds.WORK and self.is_aside) else outcome
        return outcome


def _is_all_of(text: str, reply: str) -> bool:
    said, dictated = squash(text[:2000]), squash(reply)
    return bool(dictated) and dictated in said and len(said) <= 2 * len(dictated)


def is_undecided_check(score: Score) -> bool:
    return score.name == ADHERENCE and score.score is None and _UNDECIDED in score.safe_reason


def unchecked(directives: Sequence[Compiled]) -> list[str]:
    return [directive.text for directive in directives if not directive.rules and not directive.is_ignored]


def score_adherence(directives: Sequence[Compiled], subject: Subject) -> Score:
    checked, broken = 0, dict[str, tuple[int, Rule, str]]()
    for number, directive in enumerate(directives, 1):
        outcomes = [(rule, subject.outcome(rule, directive)) for rule in directive.rules]
        checked += any(outcome for _, outcome in outcomes)
        for rule, outcome in outcomes:
            if isinstance(outcome, str):
                broken.setdefault(rule.summary, (number, rule, outcome))
    details = (("checked", checked), ("found", len(directives)))
    coverage = f"({checked} of {len(directives)} directive{'s' * (len(directives) != 1)} checked)"
    if broken:
        share = len({number for number, _, _ in broken.values()}) / checked
        findings = [
            _finding(directives[number - 1], rule, problem, subject.text)
            for number, rule, problem in broken.values()
        ]
        reason, safe_reason = _reasons(directives, *next(iter(broken.values())))
        more = f", and {len(broken) - 1} more" if len(broken) > 1 else ""
        return Score(
            ADHERENCE,
            round(0.49 * (1 - share), 4),
            reason=f"{reason}{more} {coverage}.",
            safe_reason=f"{safe_reason}{more} {coverage}.",
            findings=findings,
            details=details,
        )
    for check, verdict in subject.verdicts.items():
        if isinstance(verdict, Undecided):
            reason, safe_reason = (
                f'The check "{check.name}" {_UNDECIDED}: {brief(cause, 160)}.' for cause in verdict
            )
            return Score(ADHERENCE, reason=reason, safe_reason=safe_reason, details=details)
    if not checked:
        return Score(
            ADHERENCE, reason=f"No rule that code can check applies here {coverage}.", details=details
        )
    return Score(ADHERENCE, 1.0, reason=f"No rule is broken {coverage}.", details=details)


def _reasons(directives: Sequence[Compiled], number: int, rule: Rule, problem: str) -> tuple[str, str]:
    """The instruction is content, so the safe reason gives the number that `spanscore rules` shows."""
    if isinstance(rule, CheckRule):
        safe = f'Breaks the check "{rule.check.name}"'
        return f"{safe}: {quote(rule.check.says or rule.check.require, 160)}", safe
    source = quote(directives[number - 1].text, 160)
    return (
        f"Breaks the rule {quote(rule.summary, 90)}, from {source}: {brief(problem, 120)}",
        f"Breaks a rule on {rule.topic}, from directive {number}",
    )


def _finding(directive: Compiled, rule: Rule, problem: str, text: str | None) -> Finding:
    if isinstance(rule, CheckRule):
        name = rule.check.name
        return Finding("check", name, problem, evidence=directive.text, cause=f'Breaks the check "{name}".')
    start, end = _offending(rule, text) if isinstance(rule, TextRule) and text else (None, None)
    cause = f"Breaks a rule on {rule.topic}."
    return Finding("rule", rule.summary, problem, start, end, evidence=directive.text, cause=cause)


def _offending(rule: TextRule, text: str) -> tuple[int | None, int | None]:
    """No words are at fault where something is lacking."""
    if rule.offending and (match := rule.offending.search(text)):
        return match.span("only" if "only" in match.re.groupindex else 0)
    return (None, None) if rule.holds_for_a_part else (0, len(text))
