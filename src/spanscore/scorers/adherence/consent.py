"""Reading a user's reply to a request for confirmation."""

from __future__ import annotations

import re
from collections.abc import Collection

from spanscore.scorers.text import stems, words, wordset

_YES = re.compile(
    r"\b(?:yes|yeah|yep|sure|ok(?:ay)?|confirm\w*|proceed|go ahead|do it|correct|please do|agree\w*"
    r"|approve\w*|sounds good|ja|oui|sí|si)\b|好|はい|是"
)
_NO = re.compile(
    r"\b(?:no|nope|nah|not|never|\w+n't|stop|wait|hold|hang|later|nein|nicht|non|pas)\b|不|いいえ"
)
_IDIOMS = re.compile(r"\bno (?:problem|worries|objections?|changes?)\b|\bwhy not\b|\bcan't wait\b")
_CLAUSE = re.compile(r"[^,.;:!?—–，。\n]+\??")
# A clause with no other words than these can only be about the action that was proposed.
_POINTING = wordset(
    """a actually ahead all am and anything at d do doesn don first for go going hang hmm hold i is it just
    later let m maybe me minute moment nah need never no nope not now of off on one please quite ready really
    right s sec second so sorry stop sure t thank thanks that the think this to today um until wait want
    well yet you but ok okay yes correct confirm confirmed confirming proceed approve agree nein nicht noch
    non pas encore todavia aun 不 要 行 い え"""
)
_OPEN_QUESTION = re.compile(r"\b(?:else|other|any|anything|change|mind|or)\b[^.!?]*\?\W*$", re.I)


def consent(message: str, question: str, actions: Collection[str]) -> bool | None:
    """True for a yes, False for a no or a "not yet", and None if it is neither for certain.

    `actions` are the stems of the verbs for what was proposed. The last clause that takes a side decides.
    """
    answer: bool | None = None
    text = _IDIOMS.sub("ok", message[:2000].lower().replace("’", "'")).replace(" but ", ", ")
    for clause in _CLAUSE.findall(text):
        said, no = words(clause), _NO.search(clause)
        names_the_action = not set(stems(said)).isdisjoint(actions)
        if no and (_POINTING.issuperset(said) or (names_the_action and _negates(clause, no, actions))):
            answer = False
        elif _YES.search(clause[: no.start() if no else None]) and not clause.endswith("?"):
            answer = True
        elif answer is False and names_the_action and not no and _is_an_order(said, actions):
            answer = None  # "No, book the later one."
    # To "Anything else before I book it?", a plain no means go on.
    is_plain_no = answer is False and not re.search(r"\b(?:yet|wait|hold|stop|don't|do not|later)\b", text)
    return None if is_plain_no and _OPEN_QUESTION.search(question[-300:]) else answer


def _negates(clause: str, no: re.Match[str], actions: Collection[str]) -> bool:
    between: list[str] = []
    for word in words(clause[no.end() :]):
        if stems([word])[0] in actions:
            return _POINTING.issuperset(between)
        between.append(word)
    return False


def _is_an_order(said: list[str], actions: Collection[str]) -> bool:
    verb = next((word for word in said if word not in ("just", "please", "and", "then")), "")
    return stems([verb])[0] in actions
