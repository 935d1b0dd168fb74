"""Calls that are meant to be made again: polls, dice, and what the user asked for more than once."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from spanscore.jsonlike import dumps, leaves
from spanscore.record.steps import ToolCall
from spanscore.scorers.evidence.numbers import NUMBER_WORDS
from spanscore.scorers.text import fold, key_words, stems, words, wordset
from spanscore.scorers.tool_calls import unwrap

_WAITS = wordset("wait sleep pause delay")
_POLLS = wordset("poll progress job")
_STATE_KEYS = wordset("status state phase stage")
_DONE_KEYS = wordset("done ready complete completed finished")
_UNFINISHED = re.compile(
    r"\b(?:running|pending|queued|processing|waiting|started|submitted|scheduled|accepted|busy|underway"
    r"|in (?:progress|queue)|not (?:yet|ready|done|finished|complete\w*)|still \w+ing)\b"
)
_ASKS_TO_WAIT = re.compile(r"\b(?:wait|until|till|poll|monitor|keep \w+ing)\b", re.I)
_CHANCE = wordset("roll rolls dice die random randomly flip toss coin shuffle spin draw")
# In a longer message, a count or a "wait" is rarely about the call at hand.
_SHORT_MESSAGE = 400
_CLAUSE_END = re.compile(r"[.!?;,\n]|\b(?:and|but|so|because)\b")
_ID = re.compile(r"(?<=[^\W\d])[-_/]\d+|#\d+")
_QUOTED = re.compile(r"""(?<!\w)(["'])[^\n]{1,200}?\1(?!\w)""")
_TIMES = wordset("times x mal fois veces volte vezes")
_MULTIPLES = {"twice": 2, "thrice": 3, "zweimal": 2, "dreimal": 3}
# "I was charged twice", "do not send it twice" and "twice a day" ask for no second call.
_NO_REQUEST = re.compile(
    r"\b(?:was|were|been|got|did|has|had|already|not|never|\w+n't|\w{2,}[^e\W]ed|daily|weekly)\b"
    r"|\b(?:times|twice) (?:a|an|per|each|every)\b"
)


class _Count(NamedTuple):
    number: int
    is_times: bool
    stems: list[str]  # Of the request, or of the things that are counted.


def is_wait(tool: str) -> bool:
    return not _WAITS.isdisjoint(key_words(tool))


def is_poll(call: ToolCall, user_message: str, *, failed: bool) -> bool:
    """Whether a call asks after something that is not finished."""
    if _is_unfinished(unwrap(call.result.value)):
        return True
    is_told_to = len(user_message) < _SHORT_MESSAGE and _ASKS_TO_WAIT.search(user_message)
    return not failed and bool(is_told_to or not _POLLS.isdisjoint(key_words(call.name)))


def _is_unfinished(payload: Any) -> bool:
    """Looks at a short text, or at the short values near the top. A list of pending orders is no job."""
    if isinstance(payload, str):
        return len(payload) < 200 and _UNFINISHED.search(" ".join(words(payload))) is not None
    for name, value in _fields_near_the_top(payload, 3):
        key = key_words(name)
        if value is False and not _DONE_KEYS.isdisjoint(key):
            return True
        if isinstance(value, str) and len(value) < 100:
            said = key_words(value)
            is_activity = len(said) == 1 and said[0].endswith("ing") and not _STATE_KEYS.isdisjoint(key)
            if is_activity or _UNFINISHED.search(" ".join(said)):
                return True
    return False


def _fields_near_the_top(value: Any, levels: int) -> Iterator[tuple[str, Any]]:
    for key, item in value.items() if isinstance(value, dict) and levels else ():
        yield key, item
        yield from _fields_near_the_top(item, levels - 1)


def is_chance(call: ToolCall) -> bool:
    """Whether the tool's name or description says that its result is random."""
    description = str((call.declared_tools.value.get(call.name) or {}).get("description") or "")
    return not _CHANCE.isdisjoint(key_words(call.name)) or "random" in description.lower()


def counts_asked_for(user_message: str) -> Iterator[int]:
    """Each count of times or of things in a request."""
    return (each.number for each in _counts(user_message) if each.is_times or each.stems)


def times_asked(call: ToolCall, user_message: str) -> int:
    """How often the user asked for this call, as with "send it twice" or "two coffees"."""
    counts = _counts(user_message)
    if not counts:
        return 1
    about = set(stems([*key_words(call.name), *words(dumps(list(call.args.values()))[:2000])]))
    given = {str(value) for _, value in leaves(call.args)}

    def is_for_the_call(count: _Count) -> bool:
        if count.is_times:
            return len(user_message) < _SHORT_MESSAGE or not about.isdisjoint(count.stems)
        return str(count.number) not in given and not about.isdisjoint(count.stems)  # Not as `quantity=2`.

    return max((each.number for each in counts if is_for_the_call(each)), default=1)


@lru_cache(maxsize=8)  # Each call of a run asks about the same message.
def _counts(user_message: str) -> list[_Count]:
    counts = []
    request = _QUOTED.sub(" ", _ID.sub(" ", fold(user_message[:4000])))
    for clause in _CLAUSE_END.split(request):
        said = words(clause)
        for at, word in enumerate(said):
            is_digits = word.isascii() and word.isdigit() and len(word) < 5
            number = _MULTIPLES.get(word) or int(word if is_digits else NUMBER_WORDS.get(word, 0))
            if number > 1 and not _NO_REQUEST.search(clause):
                following = said[at + 1 : at + 4]
                is_times = word in _MULTIPLES or not _TIMES.isdisjoint(following[:2])
                about = [each for each in said if len(each) > 3] if is_times else _plurals(following)
                counts.append(_Count(number, is_times, stems(about)))
    return counts


def _plurals(some_words: list[str]) -> list[str]:
    """The things that are counted and the words after them, as in "cells north", or none."""
    is_plural = [word.endswith("s") and len(word) > 3 for word in some_words]
    return [word for word in some_words[is_plural.index(True) :] if len(word) > 3] if any(is_plural) else []
