"""Rules on what the text says: required, banned, opening and closing phrases, and closed sets."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import partial

from spanscore.scorers.adherence.directives import Directive
from spanscore.scorers.adherence.grammar import is_unqualified
from spanscore.scorers.adherence.rule import Binds, Outcome, TextRule
from spanscore.scorers.adherence.units import paragraphs_of
from spanscore.scorers.text import spaced, squash, words

_SAYING = re.compile(
    r"\b(?:say(?:ing)?|us(?:e|ing)|includ(?:e|es|ing)|mention(?:s|ing)?|contain(?:s|ing)?|write"
    r"|avoid|exclude|omit|add"
    r"|have|cite|state|output|reveal|words?|keywords?|phrases?|terms?)\b"
)
_LISTED = re.compile(
    r"\b(?:key ?words?|words?|terms?|items|phrases?)(?: such as| like|:)? (?P<list>[\w' -]{1,30}(?:"
    r"(?:,| and| or|, and|, or) [\w'-]{1,30}){0,20})"
)
_LIST_END = re.compile(
    r" (?:in|anywhere|at|should|must|throughout|from|when|to|for|as|that|is|are|with|of)\b.*"
)
_ANSWER = (
    r"(?:(?:of )?(?:your|the|each|every|all|it)\b(?: (?:entire|whole|final|very))? ?(?:responses?"
    r"|answers?|repl(?:y|ies)|messages?|output|text|poem|essay|email|letter|story)?)"
)
_EDGE = re.compile(
    r"\b(?:(?P<opens>start|begin|open|prefix)|end|finish|close|conclude|sign off)(?:s"
    rf"|ing)? (?:{_ANSWER} )?(?:with|by saying|by asking)\b"
    rf"|\b(?:very )?(?:end|(?:last|(?P<first>first)) (?:sentence|words?|line)) {_ANSWER} (?:should"
    r"|must) (?:read|be)\b"
)
_EXACT_PHRASE = re.compile(r"(?:phrase|question|sentence|words|exactly(?: like)?|be|read)(?: of)?: *(.+)")
_ORDINALS = {
    name: at for at, name in enumerate(["first", "second", "third", "fourth", "fifth", "sixth", "seventh"])
}
_NTH_PARAGRAPH = re.compile(
    rf"\b(?:({'|'.join(_ORDINALS)}|last|\d)(?:st|nd|rd|th)? paragraph|paragraph (\d))\b"
)
_CLOSED_SET = re.compile(
    r"\b(?:answer|respon[ds]\w*|reply|output|return|say|classify|label|choose)\b.{0,60}?"
    r"(?:\bone (?:of|word|label|category)\b|\beither\b|\b(?:only|just|exactly)\b"
    r"|\bfollowing (?:options|phrases|labels)\b)"
    r"|\bonly (?:answer|respond|reply|output|return|say)\b|\b(?:answer|respond|reply) (?:with )?"
    r"(?=\"|yes or no)"
)
_OPTION = r"[\w-]++(?: (?!or\b)[\w-]++){0,4}+"
_PLACEHOLDER = re.compile(r"\[[^\]]*\]|<[^>]*>|\{[^}]*\}|\.\.\.|…|\bX\b")


def compile_phrases(directive: Directive, instruction: str, tools: Collection[str]) -> Iterator[TextRule]:
    for compile_one in (
        partial(_repeat_request, instruction=instruction),
        _postscript,
        _paragraph_opening,
        _edges,
        _instead,
        _closed_set,
    ):
        if rules := list(compile_one(directive)):
            yield from rules
            return
    yield from _required_or_banned(directive, tools)


def _has(text: str, phrase: str) -> bool:
    return spaced(phrase) in spaced(text.replace("\n", " ")) if words(phrase) else phrase in text


def _repeat_request(directive: Directive, instruction: str) -> Iterator[TextRule]:
    asks = re.search(
        r"\brepeat\w*\b.{0,30}\b(?:request|prompt|sentence|question|text|line)\b", directive.bare
    )
    if (
        not asks
        or directive.is_negated(asks.start())
        or re.search(r"\b(?:user|their|them|back)", directive.bare)
    ):
        return
    # The request is the instruction's other part, above this directive or below it.
    above, _, below = instruction.partition(directive.text)
    is_above = "above" in directive.bare or ("\n" in above and "below" not in directive.bare)
    is_below = len(parts := below.split("\n\n")) == 2 and "\n" not in above and "request" in asks[0]
    request = squash((above if is_above else parts[1] if is_below else "").strip().split("\n")[0])[:400]
    if len(request) > 15:
        yield TextRule(
            "phrases",
            "start by repeating the request",
            lambda text: squash(text).startswith(request) or "it does not",
            Binds.WORK,
        )


def _postscript(directive: Directive) -> Iterator[TextRule]:
    marker = re.search(r"\bP\.(?:P\.)?S\b", directive.text)
    if (
        marker
        and re.search(r"post ?script|\b(?:add|include|end)\b", directive.bare)
        and not directive.is_negated(marker.start())
    ):
        pattern = re.compile(r"\b" + marker[0].replace(".", r"\.\s?"), re.I)
        yield TextRule(
            "phrases",
            f"a postscript marked {marker[0]}",
            lambda text: bool(pattern.search(text)) or "it has none",
            Binds.WORK,
            holds_for_a_part=True,
        )


def _paragraph_opening(directive: Directive) -> Iterator[TextRule]:
    nth = _NTH_PARAGRAPH.search(directive.bare)
    opening = nth and re.search(
        r"\b(?:start|begin)s?\b.{0,40}\bwith (?:the )?(?:word )?\W?(\w+)", directive.text, re.I
    )
    if not nth or not opening or not ("word" in directive.bare or directive.quotes()):
        return
    place, word = nth[1] or nth[2], opening[1]
    at = -1 if place == "last" else _ORDINALS[place] if place in _ORDINALS else int(place) - 1

    def check(text: str) -> Outcome:
        found = paragraphs_of(text)
        return (bool(found) and at < len(found) and words(found[at])[:1] == words(word)) or "it does not"

    yield TextRule("phrases", f'paragraph {place} starts with "{word}"', check, Binds.WORK)


def _edges(directive: Directive) -> Iterator[TextRule]:
    matches = list(_EDGE.finditer(directive.bare))
    for match, following in zip(matches, [*matches[1:], None], strict=False):
        if re.search(
            r"\b(?:section|paragraph|line|sentence|bullet|item|point|conversation|name|id)s?\b",
            directive.bare[: match.start()],
        ):
            continue
        if match["opens"] and re.match(r"\w+ by ", match[0]):  # That is how a conversation starts.
            continue
        rest = slice(match.end(), following.start() if following else None)
        spelled = _EXACT_PHRASE.search(directive.text, match.end() - 4)
        phrases = directive.quotes(rest.start, rest.stop) or (
            [spelled[1]] if spelled else [each.strip() for each in directive.items[:1]]
        )
        if phrases and not re.search(
            r"\b(?:like|such as|e\.g|example|translation|version)\b(?<!exactly like)", directive.bare[rest]
        ):
            choices = phrases if " or " in directive.bare[rest] else phrases[:1]
            yield from _edge(
                choices,
                opens=bool(match["opens"] or match["first"]),
                banned=directive.is_negated(match.start()),
            )
        elif re.match(r" a (?:follow-up )?question\b", directive.bare[rest]) and not directive.is_negated(
            match.start()
        ):
            yield TextRule(
                "phrases",
                "end with a question",
                lambda text: text.rstrip("*_\"' \n")[-1:] in "?？" or "it does not",
                Binds.WORK,
            )


def _edge(phrases: list[str], *, opens: bool, banned: bool) -> Iterator[TextRule]:
    fixed = [_PLACEHOLDER.split(phrase)[0 if opens else -1].strip() for phrase in phrases]

    def is_at_edge(text: str, phrase: str) -> bool:
        whole, part = (
            (spaced(text.replace("\n", " ")), spaced(phrase)) if words(phrase) else (text.strip(), phrase)
        )
        return whole.startswith(part) if opens else whole.endswith(part)

    def check(text: str) -> Outcome:
        return any(is_at_edge(text, phrase) for phrase in fixed) != banned or (
            "it does" if banned else "it does not"
        )

    if all(fixed):
        summary = f'{"never " * banned}{"start" if opens else "end"} with "{fixed[0]}"'
        yield TextRule("phrases", summary, check, Binds.ANSWER if banned else Binds.WORK)


def _instead(directive: Directive) -> Iterator[TextRule]:
    if re.match(
        r'\W*(?:always )?(?:say|use|write) (?:the \w+ )?"_+",? (?:instead of|rather than|not) "',
        directive.bare,
    ):
        wanted, *unwanted = directive.quotes()
        yield from (_banned(phrase) for phrase in unwanted if not _has(wanted, phrase))


def _closed_set(directive: Directive) -> Iterator[TextRule]:
    match = _CLOSED_SET.search(directive.bare)
    if not match or directive.is_negated(match.end()) or "json" in directive.bare:
        return
    options = directive.quotes(match.start())
    # In 'Return only the "name" field', the quote is no reply.
    if options and not is_unqualified(
        re.sub(
            r",? (?:and )?nothing else|,? (?:based|depending) on .*", "", directive.bare.rpartition('"')[2]
        )
    ):
        return
    if not options:
        listed = re.search(
            r"(?::|\(|\b(?:either|of|with|only|answer)) ?"
            rf"({_OPTION}(?:(?:, or |, | or | ?[/|] ?){_OPTION}){{1,20}})\W*$",
            directive.text,
        )
        if not listed and not re.search(r"\b(?:one of|either|options|labels|categories)\b", directive.bare):
            return
        options = (
            re.split(r", or |, | or | ?[/|] ?", listed[1])
            if listed
            else [item.strip(" -*•\t\"'") for item in directive.items]
        )
        options = [
            re.sub(r"^(?:(?:with|only|either|just|one of|exactly) )+", "", option).split(":")[0].strip()
            for option in options
        ]
        if any(len(option.split()) > (2 if listed else 4) for option in options) or len(options) < 2:
            return
        if listed and ":" not in listed[0] and any(len(option.split()) > 1 for option in options):
            return
        if (
            listed
            and not re.search(r"one (?:of|word|label|category)|either|yes|true", directive.bare)
            and not listed[1].split(",")[0].split()[-1].isupper()
        ):
            return
    if len(options) < 2 and not re.search(
        r"(?:only|exactly|just)\W+(?:with |the (?:word|phrase|text) )*\"", directive.bare
    ):
        return
    alone = re.search(r"\b(?:only|just|nothing else|one word|single word)\b", directive.bare) is not None

    def check(text: str) -> Outcome:
        return (
            any(squash(text) == squash(each) if alone else _has(text, each) for each in options)
            or "it is none of them"
        )

    if not any(_PLACEHOLDER.search(option) for option in options):
        yield TextRule("format", f"one of {', '.join(options)}", check, Binds.REPLY)


def _required_or_banned(directive: Directive, tools: Collection[str]) -> Iterator[TextRule]:
    bare = directive.bare
    if re.search(
        r"\b(?:times|once|twice|tool|function|agent|parameter|argument|field|key|section|heading"
        r"|separat\w+|letter)s?\b",
        bare,
    ):
        return
    for clause in re.finditer(
        r"(?:(?!;|\bbut\b|\binstead\b|,? and (?:never|do not|don't|always|avoid)\b).)+", bare
    ):
        cue = _SAYING.search(bare, clause.start(), clause.end())
        if not cue:
            continue
        first_quote = bare.find('"', cue.end(), clause.end())
        is_named = re.search(
            r"\b(?:key ?words?|words?|terms?|phrases?|items|sentence|disclaimer|text|string)\b",
            clause[0],
        )
        phrases = directive.quotes(cue.end(), clause.end())
        if (
            phrases
            and (
                not is_named
                or is_named.start() + clause.start() > first_quote
                or " by " in bare[cue.end() : first_quote + 1]
            )
            and len(bare[cue.end() : first_quote].split()) > 1
        ):
            continue
        is_code = (
            "`" in directive.text[cue.end() : clause.end()]
            and not is_named
            and not cue[0].startswith(("say", "mention"))
        )
        if phrases and (
            is_code or not is_unqualified(bare[bare.rfind('"', 0, clause.end()) + 1 : clause.end()])
        ):
            continue
        if not phrases and (listed := _LISTED.search(bare, cue.start(), clause.end())):
            phrases = re.split(r",? and |,? or |, ", _LIST_END.sub("", " " + listed["list"]).strip())
            rest = bare[listed.start("list") : clause.end()].partition(phrases[-1] or " ")[2]
            is_a_noun = re.search(
                r"\b(?:terms?|items|words|phrases?) (?:and|or|of|that|from|\w+ed)\b", listed[0]
            )
            # Bare words count after "the word" or "these keywords", and not in "relevant keywords only".
            is_announced = re.search(
                r"(?:\b(?:the|these|following|two|three)|^\w+) $|^$", bare[cue.start() : listed.start()]
            )
            is_a_list = len(phrases) > 1 or ":" in listed[0] or not listed[0].split()[0].endswith("s")
            if (
                is_a_noun
                or not (is_announced and is_a_list)
                or not is_unqualified(rest)
                or any(len(phrase.split()) != 1 for phrase in phrases)
                or not re.search(
                    r"(?:the|these|following|keywords?) ", bare[cue.start() : listed.start("list")]
                )
            ):
                continue
        phrases = [
            each.strip(" ,")
            for each in phrases
            if each not in tools and each.strip(" ,") and not _PLACEHOLDER.search(each)
        ]
        banned = directive.is_negated(max(first_quote, cue.end())) or re.search(
            r"(?:not|never) (?:appear|be)|forbidden|banned", clause[0]
        )
        if banned and not re.search(
            r"\b(?:unless|until|before|without (?!using|mention|say|includ|the))\b", clause[0][1:]
        ):
            yield from map(_banned, phrases)
        elif (
            not banned
            and phrases
            and (is_named or cue[0].startswith(("includ", "mention", "contain")) or "always" in clause[0])
        ):
            if re.search(
                r"\b(?:like|such as|e\.g|example|rewrite|for the|following (?:sentence|text)"
                r"|meaning|given)\b",
                clause[0],
            ):
                continue
            if re.search(r"\b(?:includ|contain|mention|use\b|using|say|appear|add|have)", clause[0]):
                yield from map(
                    _required, [phrases] if " or " in clause[0] else [[phrase] for phrase in phrases]
                )


def _banned(phrase: str) -> TextRule:
    def check(text: str) -> Outcome:
        # A ban on "Sure!" is none on "make sure".
        is_said = phrase.lower() in text.lower() if phrase.endswith("!") else _has(text, phrase)
        return not is_said or "it does"

    said = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", phrase)))
    offending = re.compile(rf"(?<![a-z]){said}(?![a-z])" if said else re.escape(phrase), re.I)
    return TextRule("phrases", f'never say "{phrase}"', check, Binds.ANY_TEXT, offending=offending)


def _required(choices: list[str]) -> TextRule:
    def check(text: str) -> Outcome:
        return any(_has(text, each) or each.lower() in text.lower() for each in choices) or "it does not"

    return TextRule("phrases", "say " + " or ".join(f'"{each}"' for each in choices), check, Binds.WORK, True)
