"""Checking compiled rules, and saying how much of the instruction that covered."""

from __future__ import annotations

from collections.abc import Sequence

from spanscore.score import ADHERENCE, Finding, Score, quote
from spanscore.scorers.adherence.compiler import Compiled
from spanscore.scorers.adherence.rule import Outcome, Rule, TextRule, ToolRule, ToolUse
from spanscore.scorers.text import THINK_TAGS


def unchecked(directives: Sequence[Compiled]) -> list[str]:
    return [directive.text for directive in directives if not directive.rules]


def score_adherence(
    directives: Sequence[Compiled],
    *,
    text: str | None = None,
    is_answer: bool = True,
    use: ToolUse | None = None,
) -> Score:
    """Check the rules on text when there is `text`, and those on tool use when there is `use`."""
    # Thoughts are no part of the answer, unless a rule speaks of them.
    whole, text = text or "", text and (THINK_TAGS.sub("", text) or None)

    def outcome_of(rule: Rule) -> Outcome:
        if isinstance(rule, TextRule) and text is not None and (is_answer or rule.any_text):
            return rule.check(whole if "think" in rule.summary.lower() else text)
        return rule.check(use) if isinstance(rule, ToolRule) and use is not None else None

    checked, broken = 0, []
    for directive in directives:
        outcomes = [(rule, outcome) for rule in directive.rules if (outcome := outcome_of(rule)) is not None]
        checked += bool(outcomes)
        broken += [(directive, rule, outcome) for rule, outcome in outcomes if isinstance(outcome, str)][:1]
    details = (("checked", checked), ("found", len(directives)))
    coverage = (
        f"{checked} of {len(directives)} {'directive' if len(directives) == 1 else 'directives'} checked"
    )
    if not checked:
        return Score(
            ADHERENCE, reason=f"No rule that code can check applies here ({coverage}).", details=details
        )
    if not broken:
        return Score(ADHERENCE, 1.0, reason=f"No rule is broken ({coverage}).", details=details)
    _, rule, problem = broken[0]
    more = f", and {len(broken) - 1} more" if len(broken) > 1 else ""
    return Score(
        ADHERENCE,
        round(0.49 * (1 - len(broken) / checked), 4),
        reason=f"Breaks the rule {quote(rule.summary, 90)}: {problem[:120]}{more} ({coverage}).",
        safe_reason=f"Breaks a rule on {rule.topic}{more} ({coverage}).",
        findings=[
            Finding(
                "rule", rule.summary, problem, evidence=each.text, cause=f"Breaks a rule on {rule.topic}."
            )
            for each, rule, problem in broken
        ],
        details=details,
    )
