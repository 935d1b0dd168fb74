"""Tool calls that a model wrote into its answer instead of making them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from spanscore.jsonlike import NULL, leaves
from spanscore.record.steps import BaseStep, ModelCall, ToolCall
from spanscore.scorers.text import THINK_TAGS

_MAX_CHARS = 20_000
_NAME = r"[A-Za-z_][\w.-]{0,80}"
# How chat templates and prompting schemes mark a call.
_MARKER = re.compile(
    r"```tool_(?:code|call|use)|<(?:tool_?call|tool_use|function_?calls?)\b|<function=|<invoke name="
    r"|\[TOOL_(?:CALLS?|REQUEST)\]|<[|｜](?:python_tag|tool[_▁]call)|\bdefault_api\.\w+\(|\bto=functions\."
    r"|^Action: ?\w+\s+Action Input:",
    re.I | re.M,
)
_NAMED_IN_DATA = re.compile(
    rf"""(?:["']|^[ -]*)(?:name|tool|tool_name|function|function_name|action|recipient_name)["']?\s*:\s*"""
    rf"""["']?(?P<name>{_NAME})""",
    re.M,
)
_ARGUMENTS = re.compile(r"""\b(?:arguments|args|parameters|params|(?:tool_|action_)?input)["']?\s*:""")
_OPENS_WITH_NAME = re.compile(
    rf"""\A\s*(?:```\w*\s*)?(?:\{{\s*["']|<)(?P<name>{_NAME})(?:["']\s*:\s*\{{|[> ])"""
)
# A call that ends its line, as opposed to one that a sentence speaks of.
_AS_CODE = re.compile(
    rf"(?<![\w.])(?<!def )(?P<name>{_NAME})(?:\(.{{0,600}}\)| ?\{{.{{0,600}}\}}|\()[\]`;. ]*$", re.M
)
_ASKS_FOR_CODE = re.compile(
    r"\b(?:json|yaml|xml|python|javascript|typescript|curl|snippet|syntax|payload|pseudo-?code|tool_code)\b"
    r"|\b(?:write|show|generate|print|sample|example|some|as|in) (?:me |the |a |an |of )*(?:code|script)\b"
    r"|\bcode (?:that|to|which|example|sample)\b|\b(?:tool|function|api)[ -]call"
    r"|\bhow\b[^.?!]{0,30}\b(?:call|invoke)\b|\b(?:call|request)\b[^.?!]{0,60}\blook like\b",
    re.I,
)


def unexecuted_call(user_message: str, steps: Sequence[BaseStep]) -> str | None:
    """The tool's name, or the marker, of a call that an answer holds and that was not made."""
    calls = [step for step in steps if isinstance(step, ToolCall)]
    for step in steps:
        if not (isinstance(step, ModelCall) and step.is_answer and step.output_schema == NULL):
            continue
        text = THINK_TAGS.sub("", step.text[-_MAX_CHARS:])
        written = next(
            (each for each in _written(text, step) if not _was_made(each, text, step, calls)), None
        )
        if written and not _ASKS_FOR_CODE.search(user_message):
            return written
    return None


def _written(text: str, step: ModelCall) -> Iterator[str]:
    tools, instruction = step.tools.value, (step.instruction or "").lower()
    named = [name for name in tools if name in text]
    if marker := _MARKER.search(text):
        # An agent with no tools may be told to write calls for other code to run.
        if tools or marker[0].split()[0].lower() not in instruction:
            yield named[0] if named else marker[0]
        return
    in_data = [match["name"] for match in _NAMED_IN_DATA.finditer(text)] if _ARGUMENTS.search(text) else []
    if named:
        as_code = [
            match["name"] for pattern in (_OPENS_WITH_NAME, _AS_CODE) for match in pattern.finditer(text)
        ]
        yield from (name for each in in_data + as_code if (name := each.rpartition(".")[2]) in tools)
    elif in_data and "json" not in instruction and text.lstrip("` \njson[").startswith("{"):
        yield from in_data[:1] if re.search(r"""["'](?:arguments|args)["']""", text) else ()


def _was_made(tool: str, text: str, step: ModelCall, calls: Sequence[ToolCall]) -> bool:
    """Whether the call followed after all, or the answer tells of one that came before."""
    has_prose = any(line[:1].isupper() and line.count(" ") > 2 for line in text.splitlines())
    return any(
        call.started > step.started
        or (has_prose and all(str(value).lower() in text.lower() for _, value in leaves(call.args)))
        for call in calls
        if call.name == tool
    )
