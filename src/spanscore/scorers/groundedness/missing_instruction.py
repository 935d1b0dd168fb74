"""Allowing for a file that lacks the instruction, where a value that is in no evidence may have stood.

Such a value fails only if a tool speaks against it: a lookup came back empty, a result on the same subject
has another value of its kind, a name takes the place of all that a search found, or its source is a result
that a rewind undid.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from spanscore.jsonlike import leaves
from spanscore.record.steps import BaseStep, ToolCall
from spanscore.score import GROUNDEDNESS, Finding, Score, unscored
from spanscore.scorers.base import Context
from spanscore.scorers.evidence.values import find_values
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.findings import NOT_IN_EVIDENCE
from spanscore.scorers.text import fold, key_words, sentences, stems, words
from spanscore.scorers.tool_calls import is_empty, unwrap

_MAY_BE_INSTRUCTED = "A value is in no evidence, but the file lacks the instruction, which may hold it."
_CAVEAT = " The file lacks the instruction."
_RESULTS = 3
_MAX_LEAVES = 500
_MAX_CHARS = 2000
_NAME = re.compile(r"(?<![.!?] )\b[A-Z][a-z]+(?: [A-Z][a-z]+)*")


def unless_instructed(score: Score, step: BaseStep, view: View, context: Context, text: str = "") -> Score:
    """`text` is the text that was scored. A call has none."""
    grounding = context.settings.for_agent(step.agent).grounding or context.settings.grounding
    if score.label != "fail" or any(each.problem != NOT_IN_EVIDENCE for each in score.findings):
        return score
    results = [source.value for source in view.latest(_RESULTS, "tool")]
    undone = " ".join(fold(each.text.decode()) for each in context.run.undone)
    written = fold(text or str(getattr(step, "args", "")))
    if grounding != "strict" and not any(
        fold(each.value) in undone
        or (each.kind in ("name", "id") and _found_nothing(step, context))
        or any(_has_a_rival(each, text, written, result) for result in results)
        or (each.kind == "name" and _passes_over_the_finds(written, step, context))
        for each in score.findings
    ):
        return unscored(GROUNDEDNESS, _MAY_BE_INSTRUCTED)
    return score._with(reason=score.reason + _CAVEAT, safe_reason=score.safe_reason + _CAVEAT)


def _found_nothing(step: BaseStep, context: Context) -> bool:
    return any(
        isinstance(each, ToolCall) and each.finished < step.started and is_empty(unwrap(each.result.value))
        for each in context.earlier
    )


def _passes_over_the_finds(written: str, step: BaseStep, context: Context) -> bool:
    """Whether a lookup in this turn listed records by name, and the step uses none of those names."""
    calls = (each for each in context.earlier if isinstance(each, ToolCall) and each.finished < step.started)
    names = {
        fold(value)
        for call in calls
        for path, value in islice(leaves(call.result.value), _MAX_LEAVES)
        if isinstance(value, str) and any(isinstance(key, int) for key in path) and _NAME.fullmatch(value)
    }
    return len(names) > 1 and not any(name in written for name in names)


def _has_a_rival(finding: Finding, text: str, written: str, result: Any) -> bool:
    """Whether the result is about the finding's subject, and has a like value that the step left unused."""
    fields = list(islice(leaves(result), _MAX_LEAVES))
    keys = [word for path, _ in fields for key in path if isinstance(key, str) for word in key_words(key)]
    shown = [str(value)[:_MAX_CHARS] for _, value in fields if value is not None]
    subject = _stems(_subject(finding, text)) - _stems(words(finding.value))
    is_about_it = bool(subject & _stems([*keys, *words(" ".join(shown))]))
    return is_about_it and any(
        fold(rival) not in written for value in shown for rival in _values_like(finding, value)
    )


def _subject(finding: Finding, text: str) -> list[str]:
    if finding.path:
        return list(key_words(finding.path))
    around = (text[start:end] for start, end in sentences(text) if end > (finding.start or 0))
    return words(next(around, ""))


def _stems(some_words: list[str]) -> set[str]:
    return set(stems(word for word in some_words if len(word) > 3))


def _values_like(finding: Finding, value: str) -> Iterator[str]:
    if finding.kind == "name":
        yield from _NAME.findall(value)
    kind = "number" if finding.kind in ("amount", "count") else finding.kind
    yield from (each.text for each in find_values(value) if each.kind == kind)
