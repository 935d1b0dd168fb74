"""Telling an answer that delivers the work from a greeting, a question or a refusal."""

from __future__ import annotations

import re

from spanscore.scorers.groundedness.claims import find_claims
from spanscore.scorers.text import THINK_TAGS, sentences, stems, words

_MORE_THOUGHTS = re.compile(r"\A\s*<(reasoning|analysis)>.*?</\1>\s*|\A[^<]*</think(?:ing)?>\s*", re.I | re.S)
_MAX_ASIDE_WORDS = 80
_ASKS = re.compile(
    r"[?？]|\b(?:please|kindly) (?:provide|tell|confirm|share|send|give|specify|upload|paste|enter)"
    r"|\b(?:i|we)(?:['’]ll| will| would| first| just)* need\b|\b(?:tell|give|send) me\b|\blet me know wh",
    re.I,
)
_OFFERS_MORE = re.compile(r"\b(?:else|more|further|other|another|also)\b", re.I)
_CANNOT = re.compile(
    r"\b(?:sorry(?! to hear)|unfortunately|unable|cannot|(?:ca|could|did|was|is|do|does)n['’]t|failed"
    r"|error|not (?:able|found)"
    r"|(?:could|did) not|no (?:\w+ ){0,2}(?:found|results?|match\w*)|(?:can|able to) only|only (?:able|help)"
    r"|outside (?:of )?(?:my|what|the scope))\b",
    re.I,
)
_ABOUT_ITSELF = re.compile(
    r"\W*(?:(?:i|we)(?: can|['’]m| am| are|['’]re| help| hope| wish|['’]ll be|['’]d)|my (?:name|job|role)"
    r"|you can|you are (?:\w+ )?welcome|just |glad|happy to|any ?time|no problem|come back|see you"
    r"|good luck|welcome|nice to)",
    re.I,
)
_SOCIAL = re.compile(
    r"\b(?:hi|hello|hey|good (?:morning|afternoon|evening|night)|thanks?|thx|cheers|bye|goodbye|see you"
    r"|that(?:['’]?s| is) (?:all|it|everything)|how are you|who are you|what (?:can|do) you do)\b",
    re.I,
)
_REQUESTS = re.compile(
    r"\b(?:what|which|when|where|why|how|can|could|does|please|need|want|show|find|tell|give|check|now)\b",
    re.I,
)


def without_thoughts(text: str) -> str:
    return _MORE_THOUGHTS.sub("", THINK_TAGS.sub("", text)) if "<" in text else text


def is_aside(answer: str, user_message: str) -> bool:
    """Whether an answer only greets, asks, declines or reports that it could not do the work."""
    claims = [claim.text for claim in find_claims(answer[:4000]) if not _ABOUT_ITSELF.match(claim.text)]
    if not claims:
        return "```" not in answer
    if len(answer.split()) > _MAX_ASIDE_WORDS:
        return _asks(answer[-200:])
    has_figures = any(map(str.isdigit, "".join(claims)))
    return _asks(answer) or bool(_CANNOT.search(answer)) or (_is_social(user_message) and not has_figures)


def _asks(text: str) -> bool:
    """An offer of more help at the end of an answer asks for nothing that the work needs."""
    return any(
        _ASKS.search(text, start, end) and not _OFFERS_MORE.search(text, start, end)
        for start, end in sentences(text)
    )


def _is_social(message: str) -> bool:
    rest = _SOCIAL.sub("", message[:400])
    return rest != message[:400] and len(rest.split()) <= 10 and not _REQUESTS.search(rest)


def repeats(answer: str, known: str) -> bool:
    """Whether an answer's figures, and nearly all its long words, are in a text that the model had."""
    said = [word for word in words(answer[:4000]) if len(word) > 3 or word.isdigit()]
    source = set(stems(words(known)))
    new = [word for word in stems(said) if word not in source]
    return len(said) >= 2 and len(new) <= 0.3 * len(said) and not any(map(str.isdigit, new))
