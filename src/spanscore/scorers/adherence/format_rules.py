"""Rules on the form of the answer: markup, case and language."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from spanscore.jsonlike import parse_if_json
from spanscore.scorers.adherence.directives import Directive
from spanscore.scorers.adherence.grammar import ANSWER, NO, is_unqualified
from spanscore.scorers.adherence.json_rules import FENCED
from spanscore.scorers.adherence.rule import Binds, Outcome, TextRule, form_rule
from spanscore.scorers.adherence.units import EMOJI
from spanscore.scorers.language import FUNCTION_WORDS, SCRIPT_OF, latin_language, script_shares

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


def compile_formats(directive: Directive) -> Iterator[TextRule]:
    for compile_one in (_bans, _layouts, _case, _language, _wrappers):
        yield from compile_one(directive)


def _bans(directive: Directive) -> Iterator[TextRule]:
    for what, (name, pattern) in _BANNABLE.items():
        match = re.search(
            rf"{NO}(?:{name})\b|^\W*(?:{name})(?= (?:are|is) (?:not allowed|forbidden))", directive.bare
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
            yield replace(form_rule(f"no {what}", partial(_lacks, pattern), "it has some"), offending=pattern)


def _lacks(pattern: re.Pattern[str], text: str) -> bool:
    # In bare JSON, what looks like markdown is data.
    return not pattern.search(text) or (pattern is _MARKDOWN and parse_if_json(text) is not text)


def _layouts(directive: Directive) -> Iterator[TextRule]:
    for what, (name, pattern) in _LAYOUTS.items():
        match = re.search(
            rf"(?:\b(?:respon[ds]\w*|answers?|reply|format|present|output)\b.{{0,40}}\b(?:as|in"
            rf"|using|with)|^\W*(?:always )?use) (?:an? )?(?:markdown )?(?:{name})\b(?=\W*$| with"
            r"| format)",
            directive.bare,
        )
        if match and not directive.is_negated(match.end()):
            yield replace(form_rule(what, pattern.search, "it has none", Binds.WORK), holds_for_a_part=True)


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
        yield form_rule("all in lower case", lambda text: text == text.lower())
    elif (upper and not directive.is_negated(upper.start())) or (lower and re.search(r"\bno lower", bare)):
        yield form_rule("all in capitals", lambda text: text == text.upper())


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
        yield form_rule(
            "wrapped in double quotes",
            lambda text: len(text := text.strip()) > 1 and text[0] in '"“' and text[-1] in '"”',
        )
    block = re.search(
        r"\b(?:be|in|within|inside) (?:a|one) (?:single )?(?:(?:markdown|fenced) )*code (?:block"
        r"|fence)s?\W*$",
        bare,
    )
    if block and not directive.is_negated(block.start()) and "json" not in bare:
        rule = form_rule("a code block", lambda text: "```" in text, "it has none", Binds.WORK)
        yield replace(rule, holds_for_a_part=True)
    elif block and re.match(
        rf"\W*(?:do not|don't|never) (?:wrap|put|enclose) (?:it|(?:the|your) {ANSWER}) in", bare
    ):
        yield form_rule("not wrapped in a code block", lambda text: not FENCED.match(text.strip()), "it is")
    if "double angular" in bare or ("title" in bare and "<<" in bare):
        yield form_rule(
            "a title in << >>", re.compile(r"<<[^\n<>]*\S[^\n<>]{0,200}>>").search, "it has none", Binds.WORK
        )
    if re.search(r"(?<!\*)\*{6}(?!\*)", bare) or re.search(r"\b(?:six|6) asterisk", bare):
        rule = form_rule(
            "two different answers around ******", _has_two_answers, "it does not have them", Binds.WORK
        )
        yield replace(rule, holds_for_a_part=True)


def _has_two_answers(text: str) -> bool:
    answers = [part.strip() for part in text.split("******") if part.strip()]
    return len(answers) == len(set(answers)) == 2
