"""What stands where a record's name belongs: nothing, a placeholder or a description."""

from __future__ import annotations

import re
from collections.abc import Iterator

from spanscore.score import Finding
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.claims import spoken
from spanscore.scorers.groundedness.findings import by_rule
from spanscore.scorers.groundedness.parameters import Parameter
from spanscore.scorers.groundedness.situation import Situation
from spanscore.scorers.text import spaced, stems, words

_PLACEHOLDER = re.compile(
    r"<[\w ]+>|\{+[\w .]+\}+|\[[A-Za-z][\w ]+\]|tb[acd]|n/a|unknown|unspecified"
    r"|not (?:provided|specified|given)|[\w -]*placeholder[\w -]*|x{3,}|\?+"
    r"|(?:your|insert|enter)(?:[_ -][a-z]+){1,2}|[\w ]+[_ ]here|(?:john|jane) doe",
    re.I,
)
_DESCRIBING = re.compile(
    r"(?:an?|any|some|the (?:first|best|user|customer|\w+est)|(?:near|clos|cheap)est|whichever) "
)
# A thing told by its relation to another: "the customer with the late order", "my manager".
_DEFINED = re.compile(
    r"(?:[Tt]he|[Tt]hat) (?:[a-z]+ ){1,2}(?:with|who|that|which|from|you|I|we|in|near)\b"
    r"|(?:my|his|her|their) [a-z]|(?:the [a-z]+|[a-z]+day)['’]s [a-z]"
)
_GAP = re.compile(r"\[(?:[A-Za-z]+ ){0,2}(?:name|date|address|number|amount|company)\](?!\()", re.I)
_SHORT_REPORT = 300
_DESCRIBES = "describes a record and names none"
_INDEFINITE = r" (?:an?|any|some|(?:near|clos|cheap|b)est) (?:\w+ )?"


def unfilled_gap(text: str, view: View) -> str | None:
    """A gap such as "Dear [Full Name]", unless the user wrote it or wants a template."""
    situation = Situation.of(view)
    gaps = (each[0] for each in _GAP.finditer(text[:5000]))
    known = (*situation.asked, *situation.results, *view.prompt())
    gap = next((each for each in gaps if not any(each.encode() in source.raw for source in known)), None)
    return (
        None if gap and any(map(situation.in_request, stems(["template", "draft", "placeholder"]))) else gap
    )


def gaps_in_a_report(text: str, view: View) -> Iterator[Finding]:
    """The same in an answer that tells what a tool found. A draft may have gaps."""
    situation = Situation.of(view)
    is_a_report = "[" in text and situation.fresh_results and not situation.features["asks_to_invent"]
    if is_a_report and len(text) < _SHORT_REPORT and (gap := unfilled_gap(spoken(text), view)):
        yield by_rule("name", gap, text.find(gap), "is a placeholder", None)


def stand_in(text: str, parameter: Parameter, writes: bool | None, view: View) -> str | None:
    """What is wrong with the text as a name or an id, if it is one of those."""
    if parameter.role in ("query", "text", "option") or parameter.offers(text):
        return None
    is_record = parameter.role in ("name", "id")
    if not text:
        is_needed = parameter.is_required if parameter.schemas else writes and len(parameter.path) == 1
        is_second_line = str(parameter.path[-1])[-1:].isdigit()  # As `address2` is.
        return (
            "is empty"
            if is_needed and (is_record or (writes is not False and parameter.schemas)) and not is_second_line
            else None
        )
    situation, phrase = Situation.of(view), spaced(text)
    if any(phrase in each.spaced for each in situation.results):
        return None
    if _PLACEHOLDER.fullmatch(text):
        is_given = any(text.encode() in each.raw for each in (*situation.asked, *view.prompt()))
        return None if is_given else "is a placeholder"
    if text[1:] != text[1:].lower() or re.search(r"[\d_]", text) or len(text.split()) > 8:
        return None
    names_its_kind = not set(stems(parameter.key)).isdisjoint(stems(words(text)))
    is_listed = not situation.key_stems.isdisjoint(stems(parameter.key))
    is_for_a_name = writes is not False and (names_its_kind or words(text)[-1:] in (["name"], ["id"]))
    if (is_record or is_for_a_name) and _DEFINED.match(text) and "search" not in parameter.call.name.lower():
        return _DESCRIBES
    if not (is_record or names_its_kind or is_listed) or (writes is False and parameter.role != "id"):
        return None
    is_indefinite = re.search(_INDEFINITE + re.escape(phrase[1:]), spaced(situation.request))
    return (
        _DESCRIBES
        if _DESCRIBING.match(text.lower()) or (is_indefinite and (names_its_kind or situation.results))
        else None
    )
