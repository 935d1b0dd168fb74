"""The agent's tools, and where a directive names them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from spanscore.record.steps import TRANSFER_TOOL
from spanscore.scorers.adherence.grammar import masked

Tools = Mapping[str, Mapping[str, Any]]  # Each tool's `description` and `parameters`, by name.

TOOL = r"§\d+"
_TOOL_LIKE = re.compile(r"\b[a-z]\w*_\w+\b|(?<=`)\w+(?=`)")
_NOUN = r"(?:tools?|functions?|sub-?agent|agent|api)"
_NAME = re.compile(
    rf"(?P<before>\b(?:(?:the|your) )?(?:(?:provided|available|async) )?(?:{_NOUN} (?:called |named )?)?)?"
    r"""(?P<quote>[`'"]?)(?<![\w-])(?P<name>[A-Za-z_](?:[\w.-]*\w)?)(?P<call>\([^()]{0,80}\))?(?P=quote)"""
    rf"(?P<after> {_NOUN}\b)?",
    re.I,
)
_CALLED = re.compile(
    rf"(?:\b(?:call|use|invoke|run|us|invok)(?:ing)?|{TOOL},? (?:before|after|then|or|and)) $"
)


class Reading(NamedTuple):
    """A directive in lower case and without markup, where `§0` stands for the first of `tools`."""

    text: str
    tools: list[str]

    def named(self, part: str | None) -> list[str]:
        return [self.tools[int(token[1:])] for token in re.findall(TOOL, part or "")]


def read_tools(text: str, tools: Tools) -> Reading:
    """A tool named like an ordinary word counts only in quotes, or beside "call" or "tool"."""
    text, found = text.replace("*", "").replace("§", ""), list[str]()
    result, position = "", 0
    for word in re.finditer(r"[A-Za-z_](?:[\w.-]*\w)?", text):
        if word[0] not in tools or word.start() < position:
            continue
        starts = range(max(word.start() - 32, position), word.start() + 1)
        matches = (_NAME.match(text, start) for start in starts)
        match = next((each for each in matches if each and each.span("name") == word.span()), None)
        if match is None:
            continue
        lead = result + text[position : match.start()]
        has_noun = match["after"] or re.search(_NOUN, match["before"] or "", re.I)
        is_word = word[0].isalpha() and word[0][1:].islower()
        is_in_brackets = lead.endswith("(") and text.startswith(")", match.end())
        if (
            not is_word
            or is_in_brackets
            or match["quote"]
            or match["call"]
            or has_noun
            or _CALLED.search(lead.lower())
        ):
            result, position = f"{lead}§{len(found)}", match.end()
            found.append(word[0])
    bare = masked(result + text[position:]).replace("’", "'")
    return Reading(" ".join(bare.split()).strip(" .!:,"), found)


def tools_named_in(text: str) -> list[str]:
    """What looks like a tool's name, for when the agent's tools are not known."""
    return sorted(set(_TOOL_LIKE.findall(text)))


def parameters_of(tool: str, tools: Tools) -> Mapping[str, Any]:
    schema = tools.get(tool, {}).get("parameters")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def transfer_targets(tools: Tools) -> list[str] | None:
    """The agents that can be transferred to, or None if that is not known."""
    if TRANSFER_TOOL not in tools:
        return [] if any(tools.values()) else None
    declared = parameters_of(TRANSFER_TOOL, tools).get("agent_name")
    return declared.get("enum") if isinstance(declared, dict) else None
