"""Whether the evidence holds a name, and not merely its words."""

from __future__ import annotations

import re
from difflib import get_close_matches

from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.lexicon import CATEGORY_WORDS, STOP_WORDS, is_generic
from spanscore.scorers.groundedness.places import is_coded_place
from spanscore.scorers.language import main_script, script_shares
from spanscore.scorers.text import fold

_HAN = {"CJK", "KANA"}
_MAX_NAME_WORDS = 10
_UMLAUT_SPELLING = re.compile("(?<=[aou])e")


def name_is_known(name: list[str], view: View) -> bool:
    if view.has(queries.phrase(name)):
        return True
    name = [_as_the_evidence_spells(word, view) for word in name]
    if len(name) > _MAX_NAME_WORDS:
        return view.has(queries.all_words(name))
    core = [word for word in name if word not in CATEGORY_WORDS and word not in STOP_WORDS] or name
    return (
        view.has(queries.all_words(core, lambda source: _holds(source, core)))
        or _is_inflected(core, view)
        or _is_respelled(core, view)
        or _is_written_out(name, view)
        or _is_qualified(core, view)
        or _is_joined(name, view)
        or is_coded_place(core, view)
    )


def may_be_translated(name: str, language: str | None, view: View) -> bool:
    """As "Londres" is, or any name in another script than the evidence's."""
    results = view.latest(3, "tool")
    is_one_word = " " not in name and len(name) > 4
    if (
        language not in (None, "english")
        and is_one_word
        and any(_has_a_cognate(fold(name), each) for each in results)
    ):
        return True
    scripts = {script for source in results for script in script_shares(source.excerpt)}
    own = main_script(name)
    return bool(scripts) and own not in scripts and not (own in _HAN and scripts & _HAN)


def _has_a_cognate(name: str, source: Source) -> bool:
    alike = re.findall(rf" ({re.escape(name[:2])}\w{{2,20}})", source.spaced)[:200]
    return any(each[:4] == name[:4] for each in alike) or bool(get_close_matches(name, alike, cutoff=0.7))


def _as_the_evidence_spells(word: str, view: View) -> str:
    bare = _UMLAUT_SPELLING.sub("", word)
    is_bare = bare != word and not view.has(queries.phrase([word])) and view.has(queries.phrase([bare]))
    return bare if is_bare else word


def _holds(source: Source, name: list[str]) -> bool:
    """The words stand together in one value, or are values of one record, like first and last name."""
    if len(name) == 1 or _stand_together(source.spaced, name):
        return True
    for record in source.records.with_rarest(name):
        rest = f" {' '.join(name)} "
        for phrase in record.phrases:
            rest = rest.replace(phrase, " ")
        if rest.split() != name and all(word in record.labels or is_generic(word) for word in rest.split()):
            return True
    return False


def _stand_together(text: str, name: list[str]) -> bool:
    """In order with at most a middle name or small words between, or side by side as "Doe, Jane"."""
    small = "(?:of|the|and|s|de|la|van|von|der|[a-z]|\\w*\\d\\w*) "
    between = f"(?:{small}){{0,2}}" if len(name) == 2 else r"(?:[^ |]+ ){0,2}"
    if re.search(" " + between.join(f"{re.escape(word)} " for word in name), text):
        return True
    if len(name) != 2:
        return False
    # A pattern that starts with fixed words is searched many times faster.
    with_a_middle_name = re.finditer(rf" {re.escape(name[0])} (?=[^ |]+ {re.escape(name[1])} (?:\||$))", text)
    return f" {name[1]} {name[0]} " in text or any(
        text[each.start() - 1 : each.start()] in ("", "|") for each in with_a_middle_name
    )


def _is_inflected(name: list[str], view: View) -> bool:
    """ "Water Bottles" for "Water Bottle", "Italian" for "Italy", or a case ending."""
    *head, last = name
    if not head and view.has(queries.inflection(last)):
        return True
    if head:
        start = f" {' '.join(head)} {last[: max(len(last) - 2, 4)]}"
        inflected = queries.phrase(name)._replace(
            words=(start,),
            confirms=lambda source: bool(re.search(rf"{re.escape(start)}\w{{0,3}} ", source.spaced)),
        )
        if view.has(inflected):
            return True
    if not all(len(word) >= 4 for word in name) or (head and "".join(name).isascii()):
        return False
    roots = [
        word[: max(len(word) - (1 if word.isascii() and not word.endswith(("an", "ese", "ish")) else 3), 4)]
        for word in name
    ]
    pattern = " " + "".join(rf"{re.escape(root)}\w{{0,3}} " for root in roots)
    query = queries.phrase(name)._replace(
        words=(f" {roots[0]}",), confirms=lambda source: bool(re.search(pattern, source.spaced))
    )
    return view.has(query, view.latest(4, "tool", "user"))


def _is_respelled(name: list[str], view: View) -> bool:
    """ "Master Card" for "Mastercard", "Mueller" for "Müller", or the reverse."""
    joined = _UMLAUT_SPELLING.sub("", "".join(name))
    if len(joined) < 5:
        return False
    pattern = " " + " ?".join(re.escape(c) + ("e?" if c in "aou" else "") for c in joined[:60]) + " "
    consonants = re.sub("[aeou]", "", joined).encode()

    def confirms(source: Source) -> bool:
        return (
            consonants in source.words.translate(None, b" aeou")
            and re.search(pattern, source.spaced) is not None
        )

    return view.has(queries.matching(" ".join(name), confirms), view.latest(4, "tool", "user", "instruction"))


def _is_written_out(name: list[str], view: View) -> bool:
    """ "Elm Boulevard" for "Elm Blvd", or "Fort Myers" for "Ft Myers"."""
    for at in (0, len(name) - 1) if len(name) > 1 else ():
        word = name[at]
        if len(word) > 3 and word.isalpha():
            rest = name[:at] + name[at + 1 :]
            sources = (each for each in view.latest(3, "tool", "user") if all(map(each.has_word, rest)))
            short = word[0] + "".join(f"{letter}?" for letter in word[1:20])
            pattern = " ".join(
                f"({short})" if place == at else re.escape(each) for place, each in enumerate(name)
            )
            found = (re.search(f" {pattern} ", each.spaced[:20_000]) for each in sources)
            if any(
                each and 2 <= len(each[1]) <= min(4, len(word) - 2) and each[1] not in STOP_WORDS
                for each in found
            ):
                return True
    return False


def _is_qualified(name: list[str], view: View) -> bool:
    """A known name with generic words around it: "New Desk Lamp", "Visa Card"."""
    core = list(name)
    while core and is_generic(core[-1]):
        core.pop()
    while core and is_generic(core[0]):
        core.pop(0)
    return 0 < len(core) < len(name) and name_is_known(core, view)


def _is_joined(name: list[str], view: View) -> bool:
    """Two known names with "of" or a possessive between them."""
    at = next((at for at, word in enumerate(name) if word in ("of", "s")), 0)
    return (
        len(name) > 3
        and 0 < at < len(name) - 1
        and all(
            name_is_known(part, view) or all(map(is_generic, part)) for part in (name[:at], name[at + 1 :])
        )
    )
