"""Splitting a model's text into the parts that assert something."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from spanscore.scorers.text import THOUGHTS, blank, sentences

_MAX_STATEMENTS = 100
_CODE = re.compile(r"```(?!json|text|markdown|html|xml|\s)\w+.*?(?:```|\Z)", re.I | re.S)
_QUERY_FIELD = re.compile(
    r'"\w{0,20}quer(?:y|ies)": ?(?:"[^"\n]{0,300}"|\[(?:\s*"[^"\n]{0,300}",?){1,20})', re.I
)
_TAG = re.compile(r"</?[A-Za-z][\w:-]{0,30}(?: [\w-]+=[^<>\n]{0,200})?\s?/?>|&[a-z]{2,6};")
_BLOCK_END = re.compile(r"</(?:p|li|tr|div|h\d)>|<br ?/?>", re.I)
_MARKUP = re.compile(
    r"^[ \t>#*_-]{0,12}(?:\(?\d{1,2}[.)](?=[\s*])|(?:step|option|day|part|section) \d{1,2}\b)"
    r"|\[\^?\d{1,2}(?:, ?\d{1,2}){0,9}\]|\b(?:passages?|options?|steps?) #?\d\b(?:(?:,| and|, and"
    r"| or| &) \d\b){0,5}"
    r"|\bgive me \d\d? (?:seconds?|minutes?)\b"
    r"|\b(?:in|within|under) \d{2,3} words\b|\b24/7\b|\\[a-z]{2,12}",
    re.I | re.M,
)
_EXAMPLE = re.compile(
    r"\((?:e\.g\.|for example|for instance|such as|like|z\. ?B\.|format|usually|typically)[^)\n]{0,200}\)"
    r"|\b(?:e\.g\.|for example|for instance|(?:looks?|something|formatted) like|in the format)[^\n.]{0,200}",
    re.I,
)
_QUESTION = re.compile(r"""[?？؟]["'”’)*_\s]*$|[吗嗎呢]。?$|(?:ます|です|しょう)か。?$""")
_COURTESY = re.compile(
    r"\W*(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|thanks|thank you"
    r"|you['’]re (?:very |most )?welcome"
    r"|welcome|goodbye|bye|have an? \w+|enjoy|safe travels|take care|best regards|sure|of course"
    r"|(?:i['’]m |i am )?sorry|certainly|ok(?:ay)?"
    r"|happy \w+day"
    r"|hallo|guten \w+|danke|vielen dank|bonjour|merci|hola|gracias|ciao|привет|здравствуйте|спасибо"
    r"|你好|您好|谢谢|こんにちは|ありがとう\w*)\b"
    r"(?:[^\d,.:;!—–]{0,60}?(?:, [^\W\d]+(?: [^\W\d]+)?)?[.!。！]*$"
    r"|[^\W\d]{0,9}[,，、]| [^\W\d]+,)"
    r"|\W*(?:(?:please )?(?:let me know|feel free|don['’]t hesitate)|if (?:you (?:have|need)"
    r"|there['’]?s?(?: is)?) any"
    r"|(?:i['’]m|i am|i['’]d be|i would be) (?:happy|glad|here) to|(?:please|kindly) (?:provide"
    r"|tell me|share|specify))[^\n:]*$",
    re.I,
)
_REFUSAL = re.compile(
    r"(?:\b(?:i|we)(?:['’]m| am| was| are| were)? (?:\w+ly )?(?:can(?:not|['’]t)|could(?: not"
    r"|n['’]t)|unable|not able"
    r"|did(?: not|n['’]t) find|do(?: not|n['’]t) (?:have|know|see)|was(?:n['’]t) able|found no|won['’]t)"
    r"|\bunable to (?:answer|find)|\bno (?:results?|information|record|match\w*) (?:for|on|about|of)"
    r"|\bich (?:kann|konnte)\b(?=[^,]{0,80}\b(?:nicht|kein))|\bje ne (?:peux|trouve)|\bno (?:puedo"
    r"|pude|encontr\w+))"
    r".*?(?=\b(?:but|however|instead|although|aber|mais|pero)\b|[;—]|$)",
    re.I,
)
_DECLINES = re.compile(
    r"\b(?:i|we)(?:['’]m| am| are)? (?:can(?:not|['’]t)|unable to|not (?:able|allowed) to|won['’]t|will not)"
    r" (?:\w+ly )?(?:help|assist|provide|comply|fulfil+|do th|answer|discuss|share|engage|support"
    r"|give)|\bi must decline",
    re.I,
)
_STATED_AMOUNT = re.compile(
    r"\b(?:(?:price|cost|amount|total|fare|fee|difference|refund|balance) of"
    r"|the(?: remaining)?) \**[$€£]\d[\d,]*(?:\.\d+)?"
)
_OFFER = re.compile(
    r"(?:[,;—–]|\s-)\s*(?:so |and )?(?:would|shall|should|do|can|could|is|may) (?:you|i|we|that|there)\b",
    re.I,
)


class Claim(NamedTuple):
    """`text` is the range's text with markup, examples and refusals blanked out."""

    text: str
    start: int
    end: int

    def carries_on(self, gap: str) -> bool:
        """Whether it has the last claim's subject: "It ...", or a line of detail. `gap` lies between them."""
        is_detail = gap.count("\n") == 1 and re.match(r"[-*•] \W*[\w ]{1,24}\W*:", self.text)
        return bool(is_detail or re.match(r"(?:It|Its|They|He|She)\b", self.text))


def _presupposed(question: str) -> str:
    """A question about "the price of $40" takes that price for a fact. The rest of it is blanked."""
    kept = [" "] * len(question)
    for match in _STATED_AMOUNT.finditer(question):
        kept[match.start() : match.end()] = match[0]
    return "".join(kept)


def is_refusal(text: str) -> bool:
    """Whether a text opens by declining the request."""
    return _DECLINES.search(text[:160]) is not None


@lru_cache(maxsize=2)  # Several checks of one text ask.
def spoken(text: str) -> str:
    """The text with thoughts, code, queries and markup blanked, and a line break after each HTML block."""
    said = blank(blank(blank(text, THOUGHTS), _CODE), _QUERY_FIELD)
    if "<" in said:
        said = _BLOCK_END.sub(lambda end: "\n".rjust(len(end[0])), said)
        said = blank(said.replace("</td>", "  |  ").replace("</th>", "  |  "), _TAG)
    return blank(said, _MARKUP)


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Where each of the first sentences starts, and its words. Refusals are kept, and questions are not."""
    said = spoken(text)
    for start, end in islice(sentences(said), _MAX_STATEMENTS):
        if not _QUESTION.search(said[max(start, end - 40) : end]):
            yield start, said[start : min(end, start + 600)]


def find_claims(text: str) -> list[Claim]:
    """The sentences of `text`, less thoughts, code, greetings, questions and refusals."""
    said = spoken(text)
    claims = []
    for start, end in sentences(said):
        sentence = said[start:end]
        if _QUESTION.search(sentence[-40:]):
            # "It costs $40, shall I book it?" asserts its first half.
            offer = _OFFER.search(sentence)
            sentence = sentence[: offer.start()] if offer else _presupposed(sentence)
        if courtesy := _COURTESY.match(sentence[:400]):
            sentence = " " * courtesy.end() + sentence[courtesy.end() :]
        sentence = blank(blank(sentence, _EXAMPLE), _REFUSAL)
        if any(map(str.isalnum, sentence)):
            claims.append(Claim(sentence, start, start + len(sentence)))
    return claims
