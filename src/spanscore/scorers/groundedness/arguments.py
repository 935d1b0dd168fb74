"""Groundedness of a tool call's arguments."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from spanscore.jsonlike import CUT, Path, leaves, parse_if_json, path_text
from spanscore.record.steps import ToolCall
from spanscore.score import GROUNDEDNESS, Finding, Score, quote, unscored
from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.numbers import Number
from spanscore.scorers.evidence.values import EMAIL, Value, find_values, looks_like_id
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness import time_support
from spanscore.scorers.groundedness import value_support as known
from spanscore.scorers.groundedness.arithmetic import follows_from_evidence
from spanscore.scorers.groundedness.attribution import OF_ANOTHER_RECORD, amount_instead
from spanscore.scorers.groundedness.name_support import name_is_known
from spanscore.scorers.groundedness.nearest import nearest_evidence
from spanscore.scorers.groundedness.places import code_is_known
from spanscore.scorers.groundedness.tracing import MAX_FINDINGS, NOT_IN_EVIDENCE
from spanscore.scorers.language import main_script
from spanscore.scorers.text import key_words, words, wordset
from spanscore.scorers.tool_calls import CONTROL_TOOLS, is_write

PAST_THE_LIMIT = (
    "Part of the evidence is missing or past the size limit, so what is not found may still be true."
)

_QUERY_KEYS = wordset("query queries q search keyword keywords term terms pattern filter regex sql topic")
_FREE_TEXT_KEYS = wordset(
    """answer body caption code command comment content description details explanation expression feedback
    html input instruction instructions label markdown message msg note notes prompt question reason request
    script subject summary task text thought title path filename filepath directory dir"""
)
_ID_KEYS = wordset("id ids uuid sku reference ref iban zip zipcode postcode phone account ticket isbn")
_NAME_KEYS = wordset(
    """name names restaurant hotel venue city customer guest person recipient company vendor merchant product
    author artist doctor passenger contact user username assignee owner payee place destination origin
    address"""
)
_AMOUNT_KEYS = wordset("amount price cost total fee fare balance payment refund salary budget sum tip charge")
_AUTHORED = wordset(
    "event meeting task file folder project list document doc sheet chart plot note report branch"
)
_CREATING = wordset("create add new make save write rename")
_TOKEN_KEYS = wordset("idempotency nonce dedup correlation")
_COUNT_KEYS = wordset("party guests people persons passengers seats quantity qty replicas")
_RESOURCE_KEYS = wordset("service cluster repo repository database namespace host channel bucket deployment")
_BOUND_KEYS = wordset("min max limit before after since until")
_MAX_ARGUMENTS = 500


@dataclass
class ArgumentTrace:
    findings: list[Finding] = field(default_factory=list)
    supported: int = 0
    undecided: int = 0
    # Queries and free text: no inventions, but no evidence either when the tool repeats them.
    unchecked: list[str] = field(default_factory=list)
    # Titles that the model was free to choose.
    authored: list[str] = field(default_factory=list)


def trace_arguments(
    step: ToolCall, view: View, exempt: Iterable[str] = (), only: Callable[[Any], bool] | None = None
) -> ArgumentTrace:
    """`exempt` holds patterns for `tool` or `tool.argument`. `only` picks the values to trace."""
    trace = ArgumentTrace()
    if step.name in CONTROL_TOOLS:
        return trace
    opened = {key: parse_if_json(value) for key, value in step.args.items()}
    for count, (path, value) in enumerate(leaves(opened)):
        if count == _MAX_ARGUMENTS or (isinstance(value, str) and CUT in value):
            trace.undecided += 1
            break
        if value is None or isinstance(value, bool) or not str(value).strip() or (only and not only(value)):
            continue
        if _is_exempt(step.name, path, exempt):
            trace.authored.append(str(value))
        else:
            _Argument(step, path, value, view, trace).check()
    return trace


def _is_exempt(tool: str, path: Path, patterns: Iterable[str]) -> bool:
    keys = [part for part in path if isinstance(part, str)]
    names = [".".join([tool, *keys[:depth]]) for depth in range(len(keys) + 1)]
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


def score_arguments(trace: ArgumentTrace, step: ToolCall, view: View) -> Score:
    if not trace.findings:
        if trace.supported:
            return Score(GROUNDEDNESS, 1.0, reason="Every checkable argument is in the evidence.")
        return unscored(GROUNDEDNESS, "The call has no argument that can be checked.")
    if view.is_incomplete:
        return unscored(GROUNDEDNESS, PAST_THE_LIMIT)
    first, others = trace.findings[0], len(trace.findings) - 1
    more = f", nor {'is 1 other' if others == 1 else f'are {others} others'}" if others else ""
    # The model may make up an argument's key too, so only a declared one is named without capture.
    key = re.split(r"[.\[]", first.path or "")[0]
    argument = f"Argument {key}" if key in _parameters(step).get("properties", {}) else "An argument"
    kind = f"{'an' if first.kind[0] in 'aei' else 'a'} {first.kind}"
    cause = f"{argument} holds {kind} that {first.problem}"
    return Score(
        GROUNDEDNESS,
        round(0.49 * trace.supported / (trace.supported + len(trace.findings)), 4),
        reason=f"Argument {first.path} is {quote(first.value)}, which {first.problem}{more}.",
        safe_reason=f"{cause}{more}.",
        findings=[replace(first, cause=f"{cause}."), *trace.findings[1:MAX_FINDINGS]],
    )


def _parameters(step: ToolCall) -> dict[str, Any]:
    declared = step.declared_tools.value.get(step.name, {})
    parameters = declared.get("parameters")
    return parameters if isinstance(parameters, dict) else {}


def _schemas_at(schema: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    """The parts of a JSON Schema that describe the value at `path`."""

    def alternatives(node: Any, depth: int = 0) -> list[dict[str, Any]]:
        if not isinstance(node, dict) or depth > 4:
            return []
        nested = [each for key in ("anyOf", "oneOf", "allOf", "any_of") for each in node.get(key) or ()]
        if isinstance(reference := node.get("$ref"), str):
            nested.append((schema.get("$defs") or {}).get(reference.rpartition("/")[2]))
        return [node, *(each for inner in nested for each in alternatives(inner, depth + 1))]

    nodes = alternatives(schema)
    for part in path:
        inner = (
            node.get("items") if isinstance(part, int) else (node.get("properties") or {}).get(part)
            for node in nodes
        )
        nodes = [each for node in inner for each in alternatives(node)]
    return nodes


class _Argument:
    def __init__(self, step: ToolCall, path: Path, value: Any, view: View, trace: ArgumentTrace) -> None:
        self._step, self._path, self._value, self._view, self._trace = step, path, value, view, trace
        self._text = str(value).strip()
        self._key = key_words(next(part for part in reversed(path) if isinstance(part, str))) or ("",)
        self._writes = is_write(step.name)

    def check(self) -> None:
        schemas = _schemas_at(_parameters(self._step), self._path)
        offered = [
            each
            for node in schemas
            for each in (*(node.get("enum") or ()), node.get("default"), node.get("const"))
        ]
        if self._text.lower() in (str(each).lower() for each in offered if each is not None):
            self._trace.supported += 1
        elif _QUERY_KEYS.intersection(self._key) and self._key[-1] not in _ID_KEYS:
            self._trace.unchecked.append(self._text)
        elif isinstance(self._value, str):
            self._check_text()
        else:
            self._check_number(Number(self._value, 0.01))

    def _check_text(self) -> None:
        text, view = self._text, self._view
        values = find_values(text) if len(text) <= 400 else []
        is_whole = bool(values) and sum(len(value.text) for value in values) >= 0.7 * len(text)
        if self._is_authored():
            self._trace.authored.append(text)
        elif self._key[-1] in _FREE_TEXT_KEYS and not (
            self._key[-1] == "code" and looks_like_id(text) and len(text) < 24
        ):
            self._trace.unchecked.append(text)
        elif emails := EMAIL.findall(text[:2000]):
            for email in emails:
                self._note("email", known.email_is_known(email, view), email)
        elif is_whole and values[0].kind in ("date", "time", "url"):
            for value in values:
                self._check_moment_or_url(value)
        elif self._names_an_id() or (
            " " not in text and looks_like_id(text) and values[0:1] and values[0].kind == "id"
        ):
            self._check_id()
        elif is_whole and len(values) == 1 and values[0].kind == "number":
            self._check_number(values[0].readings[0])
        else:
            self._check_name()

    def _is_authored(self) -> bool:
        if _TOKEN_KEYS.intersection(self._key):
            return True
        tool = key_words(self._step.name)
        is_title = self._key[-1] in ("title", "subject") or (
            self._key[-1] == "name"
            and bool(_AUTHORED.intersection(self._key if len(self._key) > 1 else tool))
        )
        return is_title and bool(_CREATING.intersection(tool) or self._key[-1] == "subject")

    def _names_an_id(self) -> bool:
        if self._key[-1] in _RESOURCE_KEYS:
            return self._writes and "-" in self._text and " " not in self._text
        return self._key[-1] in _ID_KEYS or (self._key[-1] in ("number", "no") and len(self._key) > 1)

    def _check_id(self) -> None:
        holders = known.with_id(self._text, self._view)
        if any(character.isdigit() for character in self._text):
            # An id that only the tool's description holds is the example there.
            only_example = all(source.origin == "schema" for source in holders) and any(
                known.with_id(self._text, self._view)
            )
            self._note("id", not only_example and known.id_is_known(self._text, self._view))
        else:
            self._note(
                "id", any(holders) or (None if self._text.islower() and self._text.isalpha() else False)
            )

    def _check_moment_or_url(self, value: Value) -> None:
        if value.kind == "url":
            support: known.Support = known.url_is_known(value.text, self._view)
        elif value.kind == "date":
            support = time_support.day_is_known(value.readings, self._view)
        elif value.kind == "time" and not value.readings & {0, 23 * 60 + 59}:
            support = time_support.time_is_known(value.readings, self._view)
        else:
            return
        # Looking at another day or page is exploring. Acting on it is not.
        self._note(value.kind, support if support or self._writes else None, value.text)

    def _check_number(self, number: Number) -> None:
        if self._names_an_id() and number.value == int(number.value):
            self._text = str(int(number.value))
            self._check_id()
        elif abs(number.value) >= 1e30:
            self._trace.undecided += 1
        elif self._names_an_amount() and number.value:
            self._check_amount(number._replace(unit=None))
        elif known.number_is_known(number._replace(unit=None), self._view):
            self._trace.supported += 1
        elif self._writes and _COUNT_KEYS.intersection(self._key) and number.value > 2:
            self._check_count(number.value)

    def _names_an_amount(self) -> bool:
        is_a_count = self._key[0] == "total" and self._key[-1] not in _AMOUNT_KEYS
        return bool(_AMOUNT_KEYS.intersection(self._key[-2:])) and not (
            is_a_count or _BOUND_KEYS.intersection(self._key)
        )

    def _check_amount(self, number: Number) -> None:
        forms = [number, Number(number.value / 100, 0.01)] if "cents" in self._key else [number]
        if not any(known.amount_is_known(each, self._view) for each in forms):
            self._note("amount", follows_from_evidence(forms[-1], [], self._view))
        elif self._writes and (own := amount_instead(number, self._step.args, self._view)):
            self._trace.findings.append(
                Finding("amount", self._text, OF_ANOTHER_RECORD, None, None, path_text(self._path), own)
            )
        else:
            self._trace.supported += 1

    def _check_count(self, count: float) -> None:
        """A user who gives no number may still imply one, and "with three friends" makes four."""
        asked = self._view.latest(4, "user")
        said = {each.value for source in asked for each in source.numbers if each.unit is None}
        if said & set(range(2, 21)):
            self._note("number", any(count - one in (1, *said - {one}) for one in said))

    def _check_name(self) -> None:
        text, view = self._text, self._view
        parts = [found for part in text[:400].split(",") if (found := words(part))]
        is_named = self._key[-1].rstrip("0123456789") in _NAME_KEYS
        looks_named = all(word[:1].isupper() for word in text.split() if len(word) > 3) and not text.islower()
        if not parts or len(text) > 120 or (len(text.split()) > 8):
            self._trace.unchecked.append(text)
        elif view.has(queries.phrase(words(text))) or name_is_known(parts[0], view):
            self._trace.supported += 1
        elif len(text) <= 4 and text.isupper():
            self._note("name", code_is_known(text, view) or None)
        elif not (is_named or (looks_named and self._writes and len(parts[0]) > 1)) or self._is_search():
            self._trace.unchecked.append(text)
        else:
            scripts = {main_script(source.excerpt) for source in view.latest(3, "user", "tool")}
            own = main_script(text)
            self._note(
                "name",
                False if own in scripts or (own in ("CJK", "KANA") and scripts & {"CJK", "KANA"}) else None,
            )

    def _is_search(self) -> bool:
        return "search" in key_words(self._step.name) and not self._writes

    def _note(self, kind: str, support: known.Support, text: str | None = None) -> None:
        text = text or self._text
        if support:
            self._trace.supported += 1
        elif support is None:
            self._trace.undecided += 1
        else:
            nearest = (
                None
                if len(self._trace.findings) >= 5
                else nearest_evidence(text, self._view, is_number=kind == "amount")
            )
            self._trace.findings.append(
                Finding(kind, text, NOT_IN_EVIDENCE, None, None, path_text(self._path), nearest)
            )
