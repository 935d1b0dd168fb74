"""Rules on the form of the answer: JSON, sections, markup, case and language."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from spanscore.jsonlike import leaves
from spanscore.scorers.adherence.bounds import AMOUNT, bound_of
from spanscore.scorers.adherence.directives import Directive
from spanscore.scorers.adherence.grammar import ANSWER, CONDITION, is_unqualified
from spanscore.scorers.adherence.rule import Binds, Outcome, TextRule
from spanscore.scorers.adherence.units import EMOJI
from spanscore.scorers.checks import schema_problem
from spanscore.scorers.language import FUNCTION_WORDS, SCRIPT_OF, latin_language, script_shares
from spanscore.scorers.text import spaced

_FENCED = re.compile(r"\A```\w*\s*(.*?)\s*```\Z", re.S)
_WORD = r"(?:(?!(?:and|or|from|plus|then|also|followed|along|about)\b)[\w'-]+ )"
_KIND_OF = r"(?:(?:only|just|an?|one|this|the following|exactly|exact|valid|single|raw|strict\w*|pure|clean|plain|compact|structured|well-formed|proper|parsable|parseable),? )*"
_WANTS_JSON = re.compile(
    r"\b(?:respon[ds]\w*|repl(?:y|ies)|answers?|outputs?|return|format\w*|wrap\w*|provide|produce|generate"
    rf"|give|emit|write|use|put|present)\b:? (?:{_WORD}{{0,9}}?(?:as|in|into|using|with|be) )?{_KIND_OF}json\b"
    r"(?!(?: \w+)? (?:files?|inputs?|data|from|and an?|or|followed|at the end|after|for (?!your|the (?:resp|ans|out)))\b|-)"
    r"|^\W*(?:json only|only (?:valid )?json)\W*$"
)
_KEY_LIST = re.compile(r"\b(?:keys?|fields?|properties)\b:? ?(?:named |called )?")
_MARKDOWN = re.compile(
    r"^ {0,3}#{1,6} |\*\*\S[^\n*]*\*\*|```|`[^`\n]+`|^ {0,3}\* \S|\[[^\[\]\n]+\]\([^()\n]+\)|^\|.*\|$", re.M
)
_BULLETS = re.compile(r"^[ \t]*[-*•+] \S", re.M)
_NUMBERED = re.compile(r"^[ \t*#]*\d{1,3}[.)]\** \S", re.M)
_TABLE = re.compile(r"^[ \t]*\|? ?:?-{2,}:? ?\|", re.M)
_BANNABLE = {
    "commas": (r"commas?", re.compile("[,，]")),
    "markdown": (r"markdown(?! (?:code|fence|block|table|tick|head|link))", _MARKDOWN),
    "emoji": (r"emojis?", EMOJI),
    "bullet points": (r"bullet(?:s| points?|ed lists?)", _BULLETS),
    "code blocks": (r"code (?:blocks?|fences?)|backticks", re.compile("```")),
    "links": (r"urls?|(?:hyper)?links", re.compile(r"https?://")),
    "exclamation marks": (r"exclamation (?:marks?|points?)", re.compile("[!！]")),
    "hashtags": (r"hashtags?", re.compile(r"(?<!\w)#[^\W\d]")),
    "tables": (r"tables", _TABLE),
    "headings": (r"headings|headers", re.compile(r"^#{2,6} \S", re.M)),
    "whitespace": (r"whitespace", re.compile(r"\S\s+\S")),
    "em dashes": (r"em[ -]?dash(?:es)?", re.compile("—")),
}
_NO = (
    r"(?:\b(?:no|without|avoid|refrain from|free of)|\b(?:never|not|\w+n['’]t|cannot)(?: (?:allowed|permitted) to)?"
    r"(?= (?:use|include|contain|add|put|have|output|write in|respond in|format with|be)\b))"
    r"(?: (?:use|using|include|including|contain|add|put|have|output|write in|respond in|format with|be|any"
    r"|the use of|a single|a|additional))*"
    r"(?: (?!too |\w+(?:ive|ary|ly|ing) )[\w ]{1,20}(?:,| or|, or))* "
)
_LAYOUTS = {
    "bullet points": (r"bullet(?:ed)?(?: points?| list|s)", _BULLETS),
    "a numbered list": (r"numbered list", _NUMBERED),
    "a table": (r"table", _TABLE),
}
_LANGUAGE = re.compile(
    r"\b(?:respon[ds]\w*|repl(?:y|ies)|answers?|write|written|speak|output|communicate|talk|be|use"
    r"|using|entirely|only)\b"
    rf"(?:[^.]{{0,120}}?\b(?:in|using))? (?:only )?(?:the )?({'|'.join(SCRIPT_OF)})\b(?= language"
    r"| only|\W*$|,| and (?!then)| at all| regardless| no matter| even)"
)
_NOT_PROSE = re.compile(r'```(?!json).*?```|`[^`\n]+`|https?://\S+|"\w+" ?:', re.S)
_SECTION_LIST = re.compile(r"\b(?:sections?|headings?|headers?)\b[^:]{0,40}(?::|(?= \"))|\bsections (?=\w+,)")
_SECTION_MARK = re.compile(r"\b([A-Z][A-Za-z]+) (?:X\b|\{\w+\})")


def compile_formats(directive: Directive, instruction: str) -> Iterator[TextRule]:
    for compile_one in (_json, _bans, _layouts, _case, _language, _wrappers, _sections, _banned_sections):
        yield from compile_one(directive)
    yield from _numbered_sections(directive, instruction)


def _rule(
    summary: str, holds: Callable[[str], object], problem: str = "it is not", binds: Binds = Binds.ANSWER
) -> TextRule:
    return TextRule("format", summary, lambda text: True if holds(text) else problem, binds)


def _parse(text: str) -> tuple[bool, Any]:
    fenced = _FENCED.match(text.strip())
    try:
        return True, json.loads(fenced[1] if fenced else text)
    except (ValueError, RecursionError):
        return False, None


def schema_rule(schema: dict[str, Any]) -> TextRule:
    def check(text: str) -> Outcome:
        is_json, data = _parse(text)
        return (schema_problem(data, schema) or True) if is_json else "it is not JSON"

    return TextRule("the output schema", "match the output schema", check)


def _json(directive: Directive) -> Iterator[TextRule]:
    match = _WANTS_JSON.search(directive.bare)
    if (
        not match
        or directive.is_negated(match.end())
        or re.search(r"\b(?:tool|function|argument|user)s?\b", directive.bare[: match.start()])
    ):
        return
    yield _rule("JSON", lambda text: _parse(text)[0], binds=Binds.REPLY)
    if keys := _json_keys(directive):

        def check(text: str) -> Outcome:
            is_json, data = _parse(text)
            if not is_json or data == []:
                return None
            present = {part for path, _ in leaves(data) for part in path} | set(
                re.findall(r'"([^"]+)"\s*:', text)
            )
            missing = [key for key in keys if key not in present]
            return f"it lacks {', '.join(missing)}" if missing else True

        yield TextRule("format", f"JSON with the keys {', '.join(keys)}", check, Binds.REPLY)


def _is_required(item: str) -> bool:
    """Whether a line of a template is always part of it. A value that may be null still has its key."""
    is_nullable = re.search(r"\b(?:null|none|empty)\b", item, re.I) and "optional" not in item.lower()
    return bool(is_nullable) or not CONDITION.search(item.lower())


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _json_keys(directive: Directive) -> list[str]:
    block = "\n".join([directive.text, *filter(_is_required, directive.items)])
    if template := re.search(r"\{.*\}", block, re.S):
        outermost = re.sub(r"\[[^\[\]]*\]|\{[^{}]*\}", "", template[0].strip("{} \n"))
        return list(dict.fromkeys(re.findall(r"[\"']([\w -]+)[\"']\s*:", re.split(r"[\[{]", outermost)[0])))
    cue = _KEY_LIST.search(directive.bare)
    if not cue:
        return []
    if directive.items:
        items = (
            re.match(r"[-*•\d.]+ [\"'`*]*(\w+)[\"'`*]*\s*(?:[:(-]|$)", item.strip())
            for item in directive.items
            if _is_required(item) and _indent(item) == _indent(directive.items[0])
        )
        return [item[1] for item in items if item]
    rest = re.sub(r"\([^)]*\)", "", directive.text[cue.end() :])
    names = (
        re.fullmatch(r"[\"'`“]?(\w+)[\"'`”]?", part.strip(" .")) for part in re.split(r",? and |, ", rest)
    )
    return [name[1] for name in names if name]


def _bans(directive: Directive) -> Iterator[TextRule]:
    for what, (name, pattern) in _BANNABLE.items():
        match = re.search(
            rf"{_NO}(?:{name})\b|^\W*(?:{name})(?= (?:are|is) (?:not allowed|forbidden))", directive.bare
        )
        banned = match and is_unqualified(directive.bare[match.end() :])
        if banned or (
            what == "markdown"
            and re.search(
                r"\b(?:in|use|as|only|be) plain text(?: only| format)?\W*(?:$|with|no)|\bplain text only",
                directive.bare,
            )
            and not directive.is_negated(directive.bare.index("plain text"))
        ):
            yield _rule(f"no {what}", lambda text, pattern=pattern: not pattern.search(text), "it has some")  # type: ignore[misc]


def _layouts(directive: Directive) -> Iterator[TextRule]:
    for what, (name, pattern) in _LAYOUTS.items():
        match = re.search(
            rf"(?:\b(?:respon[ds]\w*|answers?|reply|format|present|output)\b.{{0,40}}\b(?:as|in"
            rf"|using|with)|^\W*(?:always )?use) (?:an? )?(?:markdown )?(?:{name})\b(?=\W*$| with"
            r"| format)",
            directive.bare,
        )
        if match and not directive.is_negated(match.end()):
            yield replace(_rule(what, pattern.search, "it has none", Binds.WORK), holds_for_a_part=True)


def _case(directive: Directive) -> Iterator[TextRule]:
    bare = directive.bare
    if re.search(
        r"\b(?:times|some|words? (?:be |to be )?(?:in|with|that|should)|codes?|names?|ids?|title"
        r"|headings?|first letter)\b",
        bare,
    ):
        return
    lower = re.search(r"\blower[ -]?case", bare)
    upper = re.search(
        r"\ball[ -](?:in )?(?:caps|capital|upper ?case)|\b(?:capital|upper ?case)(?: letters?)"
        r"|\bin upper ?case|capitalize (?:every|all|each) (?:letter|your)"
        r"|all letters.{0,30}capitalized|capitalizations?\b",
        bare,
    )
    if (lower and not directive.is_negated(lower.start())) or (
        upper and directive.is_negated(upper.start()) and "all" not in upper[0]
    ):
        yield _rule("all in lower case", lambda text: text == text.lower())
    elif (upper and not directive.is_negated(upper.start())) or (lower and re.search(r"\bno lower", bare)):
        yield _rule("all in capitals", lambda text: text == text.upper())


def _language(directive: Directive) -> Iterator[TextRule]:
    match = _LANGUAGE.search(directive.bare)
    if (
        not match
        or directive.is_negated(match.start(1))
        or len(set(re.findall(r"\w+", directive.bare)) & SCRIPT_OF.keys()) > 1
    ):
        return
    language = match[1]

    def check(text: str) -> Outcome:
        text = _NOT_PROSE.sub(" ", text)
        shares = script_shares(text)
        if not shares:
            return None
        script = SCRIPT_OF[language]
        if shares.get(script, 0) + (shares.get("CJK", 0) if script == "KANA" and len(text) < 20 else 0) < 0.4:
            return "it is in another script"
        if script != "LATIN":
            return True
        found = latin_language(text, lead=2)
        if found is None or found == language:
            return (found and True) or None
        return f"it is in {found.title()}" if language in FUNCTION_WORDS or found == "english" else None

    yield TextRule("language", f"in {language.title()}", check)


def _wrappers(directive: Directive) -> Iterator[TextRule]:
    bare = directive.bare
    if re.search(
        r"\b(?:wrap|put|enclose|surround)\w*\b.{0,90}\bdouble quot|double quot\w+(?: \w+){0,4} around"
        r"|(?:whole|entire) .{0,30}double quot",
        bare,
    ) and re.search(r"entire|whole|your (?:response|answer|reply)|everything", bare):
        yield _rule(
            "wrapped in double quotes",
            lambda text: len(text := text.strip()) > 1 and text[0] in '"“' and text[-1] in '"”',
        )
    block = re.search(
        r"\b(?:be|in|within|inside) (?:a|one) (?:single )?(?:(?:markdown|fenced) )*code (?:block|fence)s?\W*$",
        bare,
    )
    if block and not directive.is_negated(block.start()) and "json" not in bare:
        rule = _rule("a code block", lambda text: "```" in text, "it has none", Binds.WORK)
        yield replace(rule, holds_for_a_part=True)
    elif block and re.match(
        rf"\W*(?:do not|don't|never) (?:wrap|put|enclose) (?:it|(?:the|your) {ANSWER}) in", bare
    ):
        yield _rule("not wrapped in a code block", lambda text: not _FENCED.match(text.strip()), "it is")
    if "double angular" in bare or ("title" in bare and "<<" in bare):
        yield _rule(
            "a title in << >>", re.compile(r"<<[^\n<>]*\S[^\n<>]{0,200}>>").search, "it has none", Binds.WORK
        )
    if re.search(r"(?<!\*)\*{6}(?!\*)", bare) or re.search(r"\b(?:six|6) asterisk", bare):
        rule = _rule(
            "two different answers around ******", _has_two_answers, "it does not have them", Binds.WORK
        )
        yield replace(rule, holds_for_a_part=True)


def _has_two_answers(text: str) -> bool:
    answers = [part.strip() for part in text.split("******") if part.strip()]
    return len(answers) == len(set(answers)) == 2


def _sections(directive: Directive) -> Iterator[TextRule]:
    cue = _SECTION_LIST.search(directive.bare)
    if (
        not cue
        or directive.is_negated(cue.start())
        or re.search(r"such as|e\.g|example|\blike\b|\beach\b", directive.bare)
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
            item
            for item in directive.items
            if re.match(r"\s*(?:[-*•#]|\d+[.)])", item) and _is_required(item)
        ]
        headings = [item for item in items if item.lstrip().startswith("#")]
        outermost = min(map(_indent, items), default=0)
        titles = headings or [item for item in items if _indent(item) == outermost]
    titles = [
        re.split(r"[:(]| [-–—] |\*\*", title.strip(" \t.*#•-0123456789)"))[0].strip() for title in titles
    ]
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


def _banned_sections(directive: Directive) -> Iterator[TextRule]:
    match = re.match(
        rf'\W*(?:do )?{_NO}(?:an )?"_+"(?:(?:,? or|,) "_+")* (?:section|heading)s?\b', directive.bare
    )
    for title in directive.quotes() if match and is_unqualified(directive.bare[match.end() :]) else ():
        heading = re.compile(rf"^[\W\d]*{re.escape(title)}[ \t*:]*$", re.I | re.M)
        yield _rule(
            f'no section "{title}"', lambda text, heading=heading: not heading.search(text), "it has one"
        )  # type: ignore[misc]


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
