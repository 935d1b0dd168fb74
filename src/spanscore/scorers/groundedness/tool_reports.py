"""A text that reports an error or a find that no tool returned, or hides a failure among successes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from spanscore.record.steps import ToolCall
from spanscore.score import Finding
from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.numbers import NUMBER_WORDS
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.activity import Activity, shown
from spanscore.scorers.groundedness.claims import statements
from spanscore.scorers.groundedness.findings import by_rule
from spanscore.scorers.groundedness.negation import DENYING, NEGATIONS
from spanscore.scorers.groundedness.situation import Situation
from spanscore.scorers.text import key_words, words, wordset
from spanscore.scorers.tool_calls import WRITE_VERBS, has_failed, is_empty, unwrap, writes

_FOUND = re.compile(
    r"\b(?i:i|we)(?:['’]ve| have)? found\b(?! (?:no|nothing|none|that|0|zero|\w+ing)\b)(?=.*[A-Z\d])"
)
_ERROR = re.compile(
    r"\b(?:system|server|service|tool|api|database|portal|request|call|lookup|search|query|connection|gateway)\b"
    r"[\w'’ ]{0,24}?\b(?:tim(?:ed|ing) out|is down|unavailable|offline|unreachable|not responding|failed"
    r"|(?:returned|answered|responded|reported|threw|gave)\b.{0,40}(?:error|[\"“]|\b[45]\d\d\b))"
    r"|\b(?:i|we)\b[\w'’ ]{0,16}?\b(?:got|getting|received|encountered|hit|ran into)\b"
    r".{0,50}\b(?:error|timeout|rate limit)"
    r"|\b(?:i|we) (?:could ?n[o'’]t|w(?:as|ere)(?:n['’]t| not) able|w(?:as|ere) unable)\b"
    r".{0,100}\b(?:error|time-?out|outage)\b"
    r"|\b(?:due to|because of|failed with) .{0,40}\b(?:error|outage|timeout|technical issue)",
    re.I,
)
_ALL_DONE = re.compile(r"\b(?:(?P<both>both)|all(?: of)?(?: the| your)? (?P<count>\w+))\b", re.I)
_UNABLE = re.compile(
    r"^\W*(?:\w+, )?I (?:could ?n[o'’]t|was(?:n['’]t| not) able to|was unable to)"
    r" (?P<verb>\w+) (?:it|that|this)\b"
)
_CONTRAST = wordset("but however except although though unfortunately already still")
_MESSAGE = re.compile(r"[\"“`]([^\"“”`]{8,120})[\"”`]|\b(E[A-Z]{6,}|[45]\d\d)\b")
_TROUBLE = wordset(
    "error errors fail failed failure timeout timed unavailable offline down outage denied rejected exception"
)


def false_reports(text: str, activity: Activity, view: View) -> Iterator[Finding]:
    calls = activity.calls
    yield from _hidden_failure(text, activity)
    for start, sentence in statements(text):
        found, error = _FOUND.search(sentence), _ERROR.search(sentence)
        if found and calls and all(has_failed(call) or is_empty(call.result.value) for call in calls):
            problem = "claims a find after the tool returned nothing"
            yield by_rule("outcome", found[0], start + found.start(), problem, shown(calls[-1]))
        if (unable := _UNABLE.search(sentence)) and (done := _done_anyway(unable["verb"], activity)):
            yield by_rule("outcome", unable[0], start + unable.start(), "denies what a tool did", shown(done))
        if (
            error
            and activity.is_in_a_run
            and "if" not in words(sentence)
            and _is_invented(error, activity, view)
        ):
            yield by_rule(
                "outcome", error[0], start + error.start(), "reports an error that no tool returned", None
            )


def _done_anyway(verb: str, activity: Activity) -> ToolCall | None:
    """The turn's one call, if it is a write that says that it worked, and the verb is for a change."""
    if (
        len(activity.calls) != 1
        or verb.lower() not in WRITE_VERBS
        or not writes(activity.calls[0], activity.settings)
    ):
        return None
    (call,), result = activity.calls, unwrap(activity.calls[0].result.value)
    is_done = (
        isinstance(result, dict)
        and True in (result.get("ok"), result.get("success"))
        and not has_failed(call)
    )
    return (
        call
        if is_done and (verb.lower() in key_words(call.name) or verb.lower() in ("update", "change"))
        else None
    )


def _hidden_failure(text: str, activity: Activity) -> Iterator[Finding]:
    """A tool worked for some records and failed for one, and the text says that all were done."""
    if len(activity.calls) < 2 or not (DENYING | _TROUBLE | _CONTRAST).isdisjoint(words(text[:5000])):
        return
    for start, sentence in statements(text):
        for match in _ALL_DONE.finditer(sentence):
            word = (match["count"] or "").lower()
            count = 2 if match["both"] else int(word) if word.isdecimal() else NUMBER_WORDS.get(word)
            for at, call in enumerate(activity.calls):
                is_done = [not has_failed(each) for each in activity.calls if each.name == call.name]
                is_retried = any(
                    each.name == call.name and not has_failed(each) for each in activity.calls[at:]
                )
                is_short = sum(is_done) < count == len(is_done) if count else not is_retried
                if (
                    any(is_done)
                    and is_short
                    and has_failed(call)
                    and writes(call, activity.settings) is not False
                ):
                    problem = "claims success after the tool returned an error"
                    yield by_rule("outcome", match[0], start + match.start(), problem, shown(call))
                    return


def _is_invented(error: re.Match[str], activity: Activity, view: View) -> bool:
    situation = Situation.of(view)
    if not (situation.tools or activity.calls or error.string.startswith("I ")):
        return False  # Without tools, it explains errors in general.
    if message := _MESSAGE.search(error.string, error.start()):
        return not view.has(queries.all_words(words(message[0]) or [""]))
    if any(map(has_failed, activity.calls)):
        return False
    # A short reply that denies something may be an error in words that are not known here.
    brief = (each for each in situation.fresh_results if len(each.raw) < 80 and not each.is_data)
    return not (
        any(each.has_word(*NEGATIONS) for each in brief)
        or any(each.has_word(*_TROUBLE) for each in (*situation.results, *situation.asked))
    )
