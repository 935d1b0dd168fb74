"""Rules on JSON: that the answer is JSON, its keys, and the output schema."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from spanscore.jsonlike import leaves
from spanscore.scorers.adherence.directives import Directive, indent_of, is_required
from spanscore.scorers.adherence.grammar import ANSWER
from spanscore.scorers.adherence.rule import Binds, Outcome, TextRule, form_rule
from spanscore.scorers.checks import schema_problem

FENCED = re.compile(r"\A```\w*\s*(.*?)\s*```\Z", re.S)
_WORD = r"(?:(?!(?:and|or|from|plus|then|also|followed|along|about)\b)[\w'-]+ )"
_KIND_OF = (
    r"(?:(?:only|just|an?|one|this|the following|exactly|exact|valid|single|raw|strict\w*|pure|clean"
    r"|plain|compact|structured|well-formed|proper|parsable|parseable),? )*"
)
_WANTS_JSON = re.compile(
    r"\b(?:respon[ds]\w*|repl(?:y|ies)|answers?|outputs?|return|format\w*|wrap\w*|provide|produce|generate"
    rf"|give|emit|write|use|put|present)\b:? (?:{_WORD}{{0,9}}?(?:as|in|into|using|with"
    rf"|be) )?{_KIND_OF}json\b"
    r"(?!(?: \w+)? (?:files?|inputs?|data|from|and an?|or|followed|at the end|after|for (?!your|the "
    r"(?:resp|ans|out)))\b|-)"
    r"|^\W*(?:json only|only (?:valid )?json)\W*$"
)
_HAS_KEYS = re.compile(
    rf"\W*(?:(?:the|your) (?:json object|json|object|{ANSWER})|it) must (?:have|contain|include) "
    rf"(?:\w+ ){{0,3}}keys\b"
)
_KEY_LIST = re.compile(r"\b(?:keys?|fields?|properties)\b:? ?(?:named |called )?")


def _parse(text: str) -> tuple[bool, Any]:
    fenced = FENCED.match(text.strip())
    try:
        return True, json.loads(fenced[1] if fenced else text)
    except (ValueError, RecursionError):
        return False, None


def schema_rule(schema: dict[str, Any]) -> TextRule:
    def check(text: str) -> Outcome:
        is_json, data = _parse(text)
        return (schema_problem(data, schema) or True) if is_json else "it is not JSON"

    return TextRule("the output schema", "match the output schema", check)


def compile_json(directive: Directive, instruction: str) -> Iterator[TextRule]:
    match = _WANTS_JSON.search(directive.bare)
    if match and not directive.is_negated(match.end()):
        yield form_rule("JSON", lambda text: _parse(text)[0], binds=Binds.REPLY)
    elif not (_HAS_KEYS.match(directive.bare) and "json" in instruction.lower()):
        return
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


def _json_keys(directive: Directive) -> list[str]:
    block = "\n".join([directive.text, *filter(is_required, directive.items)])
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
            if is_required(item) and indent_of(item) == indent_of(directive.items[0])
        )
        return [item[1] for item in items if item]
    rest = re.sub(r"\([^)]*\)", "", directive.text[cue.end() :])
    names = (
        re.fullmatch(r"[\"'`“]?(\w+)[\"'`”]?", part.strip(" .")) for part in re.split(r",? and |, ", rest)
    )
    return [name[1] for name in names if name]
