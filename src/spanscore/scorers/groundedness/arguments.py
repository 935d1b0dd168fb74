"""Groundedness of a tool call's arguments."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import reduce
from itertools import islice
from operator import getitem
from typing import Any

from spanscore.config import Settings
from spanscore.jsonlike import CUT, Path, leaves, parse_if_json, path_text
from spanscore.record.steps import ToolCall
from spanscore.score import GROUNDEDNESS, Finding, Score, quote, unscored
from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.numbers import NUMBER_WORDS, UNITS, Number
from spanscore.scorers.evidence.source import Query, Source
from spanscore.scorers.evidence.values import EMAIL, Value, find_values, looks_like_id
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness import time_support
from spanscore.scorers.groundedness import value_support as known
from spanscore.scorers.groundedness.argument_features import argument_features
from spanscore.scorers.groundedness.arithmetic import follows_from_evidence, follows_from_tables
from spanscore.scorers.groundedness.attribution import amount_instead
from spanscore.scorers.groundedness.confidence import BY_RULE, Proposal, is_listed, weigh
from spanscore.scorers.groundedness.derivation import loose_derivation
from spanscore.scorers.groundedness.findings import (
    NOT_IN_EVIDENCE,
    OF_ANOTHER_RECORD,
    explained,
    for_lack_of_evidence,
)
from spanscore.scorers.groundedness.name_support import name_is_known
from spanscore.scorers.groundedness.parameters import Parameter, schema_of
from spanscore.scorers.groundedness.places import code_is_known
from spanscore.scorers.groundedness.rows import id_instead
from spanscore.scorers.groundedness.stand_ins import stand_in, unfilled_gap
from spanscore.scorers.language import main_script, script_shares
from spanscore.scorers.text import key_words, words
from spanscore.scorers.tool_calls import CONTROL_TOOLS, writes

_ASKS_THE_USER = "get_user_choice"  # ADK's tool. Its options are a question, and no claim.
_MAX_ARGUMENTS = 500
_MAX_PROPOSALS = 100
_MAX_STATEMENT_CHARS = 1000
_SQL = re.compile(r"\s*(?:select|update|insert|delete|with)\b.*\b(?:from|set|into)\b", re.I | re.S)
_SEAT = re.compile(r"\d{1,3}[A-F]")  # Or a flat or a gate. Elsewhere "7B" is a number.
_COMMAND = re.compile(r"[a-z][\w./-]* [^\n]*$")
# After these, a command's words are the model's own to choose.
_OUTPUT = re.compile(r" >>? ?(?!&)| <<| -o |\b(?:tee|mkdir|touch|echo|printf) ")
# A number that picks out a record: after "id =", in a path, or as a command's own word.
_KEY_NUMBER = re.compile(
    r"(?:(?:id|no|number|ref) ?= ?['\"]?|(?<=[a-z])/|(?<=\d,) ?|\bin \(|(?<=[a-z] )|(?<= -\d ))"
    r"((?:(?<== )|(?<==))\d\d|\d{3,18})(?![\w.:-])",
    re.I,
)


@dataclass
class ArgumentTrace:
    findings: list[Finding] = field(default_factory=list)  # Those that code decides.
    proposals: list[Proposal] = field(default_factory=list)
    supported: int = 0
    # Queries and free text: no inventions, but no evidence either when the tool repeats them.
    unchecked: list[str] = field(default_factory=list)
    # What the model was free to choose.
    authored: list[str] = field(default_factory=list)


def trace_arguments(
    step: ToolCall, view: View, settings: Settings, only: Callable[[Any], bool] | None = None
) -> ArgumentTrace:
    """`only` picks the values to trace."""
    trace = ArgumentTrace()
    if step.name in CONTROL_TOOLS or step.name == _ASKS_THE_USER:
        return trace
    opened = {key: parse_if_json(value) for key, value in step.args.items()}
    listed, changes = (*settings.known, *settings.for_agent(step.agent).known), writes(step, settings)
    for count, (path, value) in enumerate(leaves(opened)):
        if count == _MAX_ARGUMENTS or len(trace.proposals) >= _MAX_PROPOSALS or CUT in str(value):
            break
        if value is None or isinstance(value, bool) or (only and not only(value)):
            continue
        is_free = _is_exempt(step.name, path, settings.exempt) or _numbers_its_item(path, opened)
        if is_free or is_listed(str(value), listed):
            trace.authored.append(str(value))
        else:
            _Argument(Parameter(step, path), value, changes, view, trace).check()
    return trace


def _is_exempt(tool: str, path: Path, patterns: Iterable[str]) -> bool:
    keys = [part for part in path if isinstance(part, str)]
    names = [".".join([tool, *keys[:depth]]) for depth in range(len(keys) + 1)]
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


def _numbers_its_item(path: Path, args: Any) -> bool:
    """Whether the field counts 1, 2, 3 through a list of records, as the steps of a plan do."""
    if len(path) < 3 or not isinstance(path[-2], int) or not isinstance(path[-1], str):
        return False
    items = reduce(getitem, path[:-2], args)
    numbers = [item.get(path[-1]) if isinstance(item, dict) else None for item in items[:_MAX_ARGUMENTS]]
    is_an_id = "id" in key_words(path[-1])
    return not is_an_id and len(numbers) > 1 and numbers == list(range(1, len(numbers) + 1))


def confident_findings(trace: ArgumentTrace, step: ToolCall, settings: Settings) -> list[Finding]:
    return [*trace.findings, *weigh(trace.proposals, settings, step.agent).confident]


def score_arguments(trace: ArgumentTrace, step: ToolCall, view: View, settings: Settings) -> Score:
    findings = explained(confident_findings(trace, step, settings), view)
    if not findings:
        if not trace.supported:
            return unscored(GROUNDEDNESS, "The call has no argument that can be checked.")
        if trace.proposals:
            reason = "Each argument is in the evidence, or is unlikely to be a fault."
            return Score(
                GROUNDEDNESS,
                round(0.5 + 0.5 * trace.supported / (trace.supported + len(trace.proposals)), 4),
                reason=reason,
            )
        return Score(GROUNDEDNESS, 1.0, reason="Every checkable argument is in the evidence.")
    if view.is_incomplete:
        return for_lack_of_evidence(view.gap)
    first, others = findings[0], len(findings) - 1
    more = f" ({others} more {'finding' if others == 1 else 'findings'})" if others else ""
    # The model may make up an argument's key too, so only a declared one is named without capture.
    key = re.split(r"[.\[]", first.path or "")[0]
    argument = f"Argument {key}" if key in schema_of(step).get("properties", {}) else "An argument"
    cause = f"{argument} holds {'an' if first.kind[0] in 'aei' else 'a'} {first.kind} that {first.problem}"
    return Score(
        GROUNDEDNESS,
        round(0.49 * trace.supported / (trace.supported + len(findings)), 4),
        reason=f"Argument {first.path} is {quote(first.value)}, which {first.problem}{more}.",
        safe_reason=f"{cause}{more}.",
        findings=[replace(first, cause=f"{cause}."), *findings[1:]],
    )


def _as_written(number: Number) -> Number:
    """With the precision of its last digit."""
    return number._replace(precision=10.0 ** -len(f"{number.value:g}".partition(".")[2]))


def _spelled_out(said: list[str]) -> list[list[str]]:
    """ "Last two weeks" for "last 2 weeks", or nothing if there is no such number."""
    names = list(NUMBER_WORDS)[:21]
    spelled = [names[int(word)] if word in map(str, range(21)) else word for word in said]
    return [spelled] if spelled != said else []


class _Argument:
    def __init__(
        self, parameter: Parameter, value: Any, writes: bool | None, view: View, trace: ArgumentTrace
    ) -> None:
        self._parameter, self._value, self._writes, self._view, self._trace = (
            parameter,
            value,
            writes,
            view,
            trace,
        )
        self._text, self._role = str(value).strip(), parameter.role

    def check(self) -> None:
        if self._text and self._parameter.offers(self._text):
            self._trace.supported += 1
        elif not isinstance(self._value, str):
            self._check_number(Number(self._value, 0.01))
        elif problem := stand_in(self._text, self._parameter, self._writes, self._view):
            self._trace.findings.append(self._finding("name", self._text, problem))
        elif self._text:
            self._check_text()

    def _check_text(self) -> None:
        text = self._text
        values = find_values(text) if len(text) <= _MAX_STATEMENT_CHARS else []
        is_whole = bool(values) and sum(len(value.text) for value in values) >= 0.7 * len(text)
        is_command = self._parameter.key[-1] in ("command", "cmd") and _COMMAND.match(text)
        if (
            _SQL.match(text[:_MAX_STATEMENT_CHARS])
            or is_command
            or text.startswith(("http://", "https://", "/"))
        ):
            self._check_statement(values, bool(is_command))
        elif self._parameter.key[0] == "idempotency":
            self._trace.authored.append(text)
        elif self._role in ("query", "text") and not (is_whole and self._role == "text"):
            self._check_message(values)
            self._trace.unchecked.append(text)
            self._trace.authored += (
                [text] if self._writes and self._parameter.key[-1] in ("title", "subject") else []
            )
        elif emails := EMAIL.findall(text[:2000]):
            for email in emails:
                self._note("email", known.email_is_known(email, self._view), email)
        elif is_whole and values[0].kind in ("date", "time"):
            for value in values:
                self._check_moment(value)
        elif " " not in text and (
            (is_whole and values[0].kind == "id")
            or (self._role == "id" and looks_like_id(text))
            or (self._writes and _SEAT.fullmatch(text))
        ):
            self._check_id(text)
        elif is_whole and len(values) == 1 and values[0].kind == "number":
            self._check_number(values[0].readings[0])
        elif is_whole and self._role == "id":
            self._check_id(text)
        else:
            self._check_name()

    def _check_message(self, values: list[Value]) -> None:
        """The gaps and the money in a message to someone."""
        if self._writes is not False and (gap := unfilled_gap(self._text, self._view)):
            self._trace.findings.append(self._finding("name", gap, "is a placeholder"))
        if self._writes is False or self._parameter.key[-1] not in ("message", "body", "text"):
            return
        amounts = [each for each in values if each.kind == "number" and each.readings[0].unit]
        sound: list[float] = []
        for value in amounts[:10]:
            number, view = value.readings[0], self._view
            if number.unit.dimension != "money":
                continue
            if (
                known.number_is_known(number, view)
                or follows_from_evidence(number, sound, view)
                or follows_from_tables(number, view)
            ):
                sound.append(number.value)
            else:
                self._note(
                    "amount",
                    False,
                    value.text,
                    written_amount=1,
                    is_a_record=1,
                    **loose_derivation(number, sound, view),
                )

    def _check_statement(self, values: list[Value], is_command: bool) -> None:
        """The ids inside SQL, a URL or a command."""
        text = self._text[:_MAX_STATEMENT_CHARS]
        if values and values[0].kind == "url" and known.url_is_known(values[0].text, self._view):
            self._trace.supported += 1
            return
        self._trace.unchecked.append(text)
        if is_command:
            text = _OUTPUT.split(text)[0]
        inside = [each for part in re.split(r"[/?&=]", text) for each in find_values(part)]
        ids = [
            each.text
            for each in inside
            if each.kind in ("id", "email") and (each.kind == "email" or sum(map(str.isdigit, each.text)) > 1)
        ]
        ids += _KEY_NUMBER.findall(re.sub(r"(?i)\b(?:limit|top|offset|sleep|chmod) \d+", "", text))
        place = "in_sql" if _SQL.match(text) else "in_url" if text.startswith(("http", "/")) else "in_command"
        for each in list(dict.fromkeys(ids))[:10]:
            self._note("id", known.id_is_known(each, self._view), each, **{place: 1})
        if values and values[0].kind == "url" and self._writes and not ids:
            self._note("url", False, values[0].text)

    def _check_id(self, text: str) -> None:
        if self._writes and (own := id_instead(text, self._parameter.call.args, self._view)):
            self._trace.findings.append(replace(self._finding("id", text, OF_ANOTHER_RECORD), evidence=own))
            return
        is_example = self._is_only_an_example(queries.phrase(words(text)), always=True)
        self._note("id", not is_example and known.id_is_known(text, self._view), text, example=is_example)

    def _is_only_an_example(self, query: Query, *, always: bool = False) -> bool:
        """Whether only the tool's description holds a value, as its example."""
        if not (always or self._parameter.gives_examples) or not self._view.has(query, self._view.prompt()):
            return False
        return all(source.origin == "schema" for source in self._view.find(query))

    def _check_moment(self, value: Value) -> None:
        if value.kind == "date":
            support = time_support.day_is_known(value.readings, self._view)
            is_example = all(self._is_only_an_example(queries.day(day)) for day in value.readings)
            self._note("date", False if is_example else support, value.text)
        elif value.kind == "time" and not value.readings & {0, 23 * 60 + 59}:
            self._note("time", time_support.time_is_known(value.readings, self._view), value.text)

    def _check_number(self, number: Number) -> None:
        number, view = number._replace(unit=None), self._view
        if not abs(number.value) < 1e30 or not number.value:
            return
        if self._role == "id" and number.value == int(number.value):
            self._check_id(self._text if isinstance(self._value, str) else str(int(number.value)))
        elif self._role == "amount":
            self._check_amount(number)
        else:
            query = queries.number(abs(number.value), number.precision / 2)
            is_found = known.number_is_known(number, view) and not self._is_only_in_other_schemas(query)
            self._note_number("number", is_found or self._is_implied(number), number)

    def _is_only_in_other_schemas(self, query: Query) -> bool:
        own = Source.of("schema", self._parameter.schemas)
        holders = islice(self._view.find(query), 3)
        return (
            self._role == "count"
            and all(each.origin == "schema" for each in holders)
            and not own.holds(query)
        )

    def _check_amount(self, number: Number) -> None:
        view, call = self._view, self._parameter.call
        forms = [number, Number(number.value / 100, 0.01)] if "cents" in self._parameter.key else [number]
        if not any(known.amount_is_known(each, view) for each in forms):
            follows = follows_from_evidence(forms[-1], [], view) or follows_from_tables(forms[-1], view)
            self._note_number("amount", follows, forms[-1])
        elif self._writes and (own := amount_instead(number, call.args, view)):
            self._trace.findings.append(
                replace(self._finding("amount", self._text, OF_ANOTHER_RECORD), evidence=own)
            )
        else:
            self._trace.supported += 1

    def _is_implied(self, number: Number) -> known.Support:
        """A user who gives no count may still imply one, and "with three friends" makes four."""
        if self._role == "option" or (number.value == 1 and not self._parameter.is_required):
            return None
        said = {each.value for source in self._view.latest(4, "user") for each in source.numbers}
        if self._role == "count":
            return any(number.value - one in (1, *said - {one}) for one in said) or (
                None if number.value == 2 else False
            )
        units = (
            _as_written(number)._replace(unit=UNITS[word]) for word in self._parameter.key if word in UNITS
        )
        return any(known.number_is_known(each, self._view) for each in units) or follows_from_evidence(
            number, [], self._view
        )

    def _check_name(self) -> None:
        text, view = self._text, self._view
        parts = [found for part in text[:400].split(",") if (found := words(part))]
        if not parts or len(text) > 120 or len(text.split()) > 8:
            self._trace.unchecked.append(text)
        elif self._is_only_an_example(queries.phrase(parts[0])):
            self._note("name", False, example=1)
        elif view.has(queries.phrase(words(text))) or any(
            name_is_known(each, view) for each in (parts[0], *_spelled_out(parts[0]))
        ):
            self._trace.supported += 1
        elif len(text) <= 4 and text.isupper():
            self._note("name", code_is_known(text, view) or None)
        else:
            scripts = {
                each for source in view.latest(3, "user", "tool") for each in script_shares(source.excerpt)
            }
            scripts |= {"CJK", "KANA"} if scripts & {"CJK", "KANA"} else set()
            self._note("name", False if main_script(text) in scripts else None)

    def _finding(self, kind: str, text: str, problem: str) -> Finding:
        return Finding(kind, text, problem, path=path_text(self._parameter.path), confidence=BY_RULE)

    def _note_number(self, kind: str, support: known.Support, number: Number) -> None:
        hints = loose_derivation(_as_written(number), [], self._view) if support is False else {}
        self._note(kind, support, None, **hints)

    def _note(self, kind: str, support: known.Support, text: str | None = None, **hints: float) -> None:
        text = text or self._text
        if support:
            self._trace.supported += 1
        elif support is None:
            (self._trace.authored if kind == "number" else self._trace.unchecked).append(text)
        else:
            features = argument_features(kind, text, self._parameter, self._writes, self._view) | hints
            is_plain = (
                self._role in ("id", "name", "amount")
                or kind in ("id", "email")
                or (bool(self._writes) and kind in ("date", "time", "url"))
            )
            self._trace.proposals.append(
                Proposal(self._finding(kind, text, NOT_IN_EVIDENCE), "argument", features, is_plain)
            )
