"""What a tool call's name and result say about it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from spanscore.config import Settings
from spanscore.jsonlike import NULL, Json, dumps, parse_if_json
from spanscore.record.steps import FINISH_TOOL, TRANSFER_TOOL, BaseStep, Container, ToolCall
from spanscore.scorers.text import key_words, wordset

# ADK's own plumbing: these calls change nothing outside the run and return no facts.
CONTROL_TOOLS = frozenset({TRANSFER_TOOL, "exit_loop", "set_model_response", FINISH_TOOL})

_READ_VERBS = wordset(
    """get list search find read fetch query lookup look check view show describe retrieve load calculate
    compute count browse inspect validate verify poll is has can estimate preview"""
)
WRITE_VERBS = wordset(
    """add append apply approve archive assign book buy cancel change charge clear close commit confirm create
    delete deploy disable drop edit enable exchange forward grant insert invite issue make merge modify move
    notify pay place post publish purchase push put refuel refund register reject remove rename reply
    reschedule reserve reset restart resume return revoke save schedule send set submit subscribe suspend
    toggle transfer update upload upsert wire withdraw write rollback scale terminate provision"""
)
# In `book_details` and `transfer_history`, the first word is a noun.
_ALSO_NOUNS = wordset(
    "book schedule transfer post issue charge refund return exchange change commit purchase"
)
_READ_NOUNS = wordset("details history status lookup search info list policy options")
_FAILED_STATUS = wordset("error failed failure fail denied rejected declined timeout unauthorized forbidden")
_ERROR_TEXT = re.compile(
    r"\W{0,3}(?:\w*(?:error|exception)\b(?!\s+(?:rate|log|count|budget|handling"
    r"|code\w*\s+\w+\s+means))|traceback"
    r"|failed\b|aborted\b|failure\b|fatal\b|invalid\b|unable to|could ?n[o']t|cannot\b"
    r"|permission denied|fehler|erreur)"
    r"|(?:HTTP )?[45]\d\d(?::| [A-Z][a-z]+(?: [A-Z][a-z]+)*(?::|$))|[^\n]{0,60}\bmust be one of\b"
    r"|(?:HTTP )?[45]\d\d (?:\w+ ){0,2}(?:unavailable|error|time-?out|timed out|denied|exceeded)\b"
    r"|(?:you|your \w+|user|operation) (?:(?:is|are) )?not (?:permitted|authori[sz]ed)\b"
    r"|[^\n]{0,80}\b(?:not found|not valid|not provided|does not exist|timed out|failed)\.?\s*$",
    re.I,
)
_ERROR_FLAG = re.compile(r"\bis_?error\W{1,3}true\W*$", re.I)
_EMPTY_TEXT = re.compile(
    r"\W*(?:no|0|zero)\b[^\n]{0,60}\b(?:found|results?|match\w*)\b[^\n]{0,80}$|\W*$", re.I
)
_WRAPPER_KEYS = ("result", "output", "response")
_MCP_KEYS = wordset("content structuredContent structured_content isError is_error meta _meta resultType")
_MEDIA = re.compile(rb'"mime_?type":"(?:image/|audio/|video/|application/pdf)', re.I)
_WRAPPED = (b'"', *(f'{{"{key}":'.encode() for key in _WRAPPER_KEYS))


def writes(call: ToolCall, settings: Settings) -> bool | None:
    """Whether a call changes something, or None if that is not known. The user's word beats any guess."""
    stated = settings.for_tool(call.name).writes
    if stated is None and (stated := _by_verb(call.name)) is None:
        declared = call.declared_tools.value.get(call.name) or {}
        opening = "".join(str(declared.get("description") or "").split()[:1]).removesuffix("s")
        # "Returns the ..." describes a read.
        return None if opening.lower() == "return" else _by_verb(opening)
    return stated


def is_write(tool: str) -> bool:
    """Whether the first verb in the tool's name says that it changes something."""
    return bool(_by_verb(tool))


def reads_by_name(tool: str) -> bool:
    return _by_verb(tool) is False


@lru_cache(maxsize=1024)
def _by_verb(tool: str) -> bool | None:
    if tool in CONTROL_TOOLS:
        return False
    parts = key_words(tool.rpartition(".")[2])
    verb = next((word for word in parts if word in _READ_VERBS or word in WRITE_VERBS), None)
    if parts and parts[-1] in _READ_NOUNS and (verb is None or verb in _ALSO_NOUNS):
        return False
    return None if verb is None else verb in WRITE_VERBS


def may_have_acted(step: BaseStep, settings: Settings) -> bool:
    """Whether a step is code with a result, or a call that succeeded and is not known to be a read."""
    if isinstance(step, ToolCall):
        return writes(step, settings) is not False and not has_failed(step)
    return isinstance(step, Container) and step.result != NULL


def unwrap(result: Any) -> Any:
    """The payload of a result, without ADK's `{"result": ...}` or MCP's content blocks around it."""
    result = parse_if_json(result)
    if isinstance(result, dict):
        if len(result) == 1 and (key := next(iter(result))) in _WRAPPER_KEYS:
            return parse_if_json(result[key])
        blocks = result.get("content")
        if isinstance(blocks, list) and blocks and all(isinstance(b, dict) and "type" in b for b in blocks):
            return _mcp_payload(result)
    return result


def _mcp_payload(result: dict[str, Any]) -> Any:
    payloads = [_block_payload(block) for block in result["content"]]
    structured = structured_content(result)
    # A server is meant to repeat its structured content as text, and not all do.
    if structured is not None and structured not in (payloads, *payloads):
        payloads.append(structured)
    if others := {key: value for key, value in result.items() if key not in _MCP_KEYS}:
        payloads.append(others)
    return payloads[0] if len(payloads) == 1 else payloads


def _block_payload(block: dict[str, Any]) -> Any:
    if "text" in block:
        return parse_if_json(block["text"])
    fields = block["resource"] if isinstance(block.get("resource"), dict) else block
    return {key: parse_if_json(value) for key, value in fields.items() if key not in ("data", "blob")}


def structured_content(result: dict[str, Any]) -> Any:
    """That of an MCP result, or None."""
    structured = result.get("structuredContent", result.get("structured_content"))
    return (
        structured["result"]
        if isinstance(structured, dict) and structured.keys() == {"result"}
        else structured
    )


def shows_media(call: ToolCall) -> bool:
    """Whether the result holds what a model can read and no scorer can, such as a screenshot."""
    text = call.result.text
    return call.has_media or ((b'"data":"' in text or b'"blob":"' in text) and bool(_MEDIA.search(text)))


def task_result(call: ToolCall) -> str:
    """What a task agent hands back. It is that agent's answer."""
    result = call.args["result"] if call.args.keys() == {"result"} else call.args
    return result if isinstance(result, str) else dumps(result)


def payload_of(result: Json) -> Json:
    """`unwrap`, without parsing a result that cannot be wrapped."""
    may_be_wrapped = result.text.startswith(_WRAPPED) or b'"content":[{' in result.text
    return Json.of(unwrap(result.value)) if may_be_wrapped else result


def has_failed(step: ToolCall) -> bool:
    """Whether the call raised an error or returned one."""
    result = step.result.value
    if step.error is not None or _is_error(result):
        return True
    payload = unwrap(result)
    return payload is not result and _is_error(payload)


def _is_error(result: Any) -> bool:
    if isinstance(result, str):
        return bool(_ERROR_TEXT.match(result[:300]) or _ERROR_FLAG.search(result[-40:]))
    if not isinstance(result, dict):
        return False
    if any(map(result.get, ("error", "errors", "error_message", "isError", "is_error"))):
        return True
    code = next(
        (result[key] for key in ("status_code", "http_status", "http", "status") if key in result), None
    )
    return (
        result.get("success") is False
        or result.get("ok") is False
        or (len(result) == 2 and "reason" in result and _says_not_done(result))
        or (type(exit_code := result.get("exit_code", result.get("returncode"))) is int and exit_code != 0)
        or (isinstance(code, int) and 400 <= code < 600)
        or (isinstance(code, str) and code.lower() in _FAILED_STATUS)
    )


def _says_not_done(result: dict[str, Any]) -> bool:
    """As `{"enabled": false, "reason": ...}` does."""
    return any(value is False and key.endswith(("ed", "sent")) for key, value in result.items())


def is_empty(result: Any) -> bool:
    """Whether a result says that nothing was found."""
    payload = unwrap(result)
    if isinstance(payload, str):
        return len(payload) < 200 and _EMPTY_TEXT.match(payload) is not None
    if isinstance(payload, dict):
        lists = [value for value in payload.values() if isinstance(value, list)]
        if lists:
            return not any(lists) and len(payload) <= 4
        return not payload or payload.get("found") is False or payload.get("status") == "not_found"
    return isinstance(payload, list) and not payload
