"""Rules on the sections that an answer must have, or must not."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from spanscore.scorers.adherence.bounds import AMOUNT, bound_of
from spanscore.scorers.adherence.directives import Directive, indent_of, is_required
from spanscore.scorers.adherence.grammar import NO, is_unqualified
from spanscore.scorers.adherence.rule import Binds, Outcome, TextRule, form_rule
from spanscore.scorers.text import spaced

_SECTION_LIST = re.compile(r"\b(?:sections|headings|headers)\b[^:]{0,40}(?::|(?= \"))|\bsections (?=\w+,)")
_SECTION_MARK = re.compile(r"\b([A-Z][A-Za-z]+) (?:X\b|\{\w+\})")


def compile_sections(directive: Directive, instruction: str) -> Iterator[TextRule]:
    yield from _sections(directive)
    yield from _banned_sections(directive)
    yield from _numbered_sections(directive, instruction)


def _sections(directive: Directive) -> Iterator[TextRule]:
    cue = _SECTION_LIST.search(directive.bare)
    if (
        not cue
        or directive.is_negated(cue.start())
        or re.search(r"such as|e\.g|example|\blike\b|\beach\b|\b(?:from|on) (?:the|these)\b", directive.bare)
    ):
        return
    if not re.search(
        r"\b(?:includ|contain|ha[sv]|with|use|structur|organi|format|follow|these|required)",
        directive.bare[: cue.end()],
    ):
        return
    titles = directive.quotes(cue.start()) or [
        part for part in re.split(r",? and |, ", directive.text[cue.end() :]) if part.strip(" .*")
    ]
    if not titles:
        items = [
            item for item in directive.items if re.match(r"\s*(?:[-*•#]|\d+[.)])", item) and is_required(item)
        ]
        headings = [item for item in items if item.lstrip().startswith("#")]
        outermost = min(map(indent_of, items), default=0)
        titles = headings or [item for item in items if indent_of(item) == outermost]
        if not all(map(_is_a_title, titles)):
            return
    titles = [
        re.split(r"[:(]| [-–—] |\*\*", title.strip(" \t.*#•-0123456789)"))[0].strip() for title in titles
    ]
    titles = [title for title in titles if title.lower() != "title"]  # It stands for the answer's own.
    if not titles or any(
        not title or len(title.split()) > 5 or _SECTION_MARK.search(title) for title in titles
    ):
        return

    def check(text: str) -> Outcome:
        lines = spaced(
            "\n".join(
                re.sub(r"^[\W\d]+", "", line) for line in re.split(r"\n|(?<=[.!?]) (?=[\w ]{1,40}:)", text)
            )
        )
        missing = [title for title in titles if f" |{spaced(title)}" not in f" |{lines}"]
        return f"it lacks {', '.join(missing)}" if missing else True

    yield TextRule("sections", f"the sections {', '.join(titles)}", check, Binds.WORK, holds_for_a_part=True)


def _is_a_title(item: str) -> bool:
    """Unlike a topic to cover, a title is marked up, ends with a colon, or has capitals."""
    name = re.split(r"[:(]| [-–—] ", item)[0]
    is_capitalised = all(word[0].isupper() for word in re.findall(r"[^\W\d]{4,}", name))
    return is_capitalised or "**" in name or "#" in name or item[len(name) :].startswith(":")


def _banned_sections(directive: Directive) -> Iterator[TextRule]:
    match = re.match(
        rf'\W*(?:do )?{NO}(?:an )?"_+"(?:(?:,? or|,) "_+")* (?:section|heading)s?\b', directive.bare
    )
    for title in directive.quotes() if match and is_unqualified(directive.bare[match.end() :]) else ():
        yield form_rule(f'no section "{title}"', partial(_lacks_heading, title), "it has one")


def _lacks_heading(title: str, text: str) -> bool:
    return not re.search(rf"^[^\w\n]*\d*[.)* ]*{re.escape(title)}[ \t*:]*$", text, re.I | re.M)


def _numbered_sections(directive: Directive, instruction: str) -> Iterator[TextRule]:
    match = re.search(rf"{AMOUNT}[ -](?:sections?|parts?|paragraphs?|days?)\b", directive.bare)
    mark = match and _SECTION_MARK.search(instruction)
    if match and mark and (bound := bound_of(directive, match)):
        pattern = re.compile(rf"{mark[1]}\s?(\d+)")
        yield TextRule(
            "sections",
            f'{bound} sections marked "{mark[0]}"',
            lambda text: bound.check(len(set(pattern.findall(text)))),
            Binds.WORK,
        )
