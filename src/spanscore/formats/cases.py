"""Case files: what to ask an agent, and what to expect of it. JSON, JSON Lines, YAML or an ADK eval set."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from spanscore.config import Table, explain
from spanscore.job import Answer
from spanscore.jsonlike import leaves
from spanscore.sources.fields import MALFORMED, describe, field, objects
from spanscore.sources.files.documents import read_documents
from spanscore.sources.files.eval_set import eval_cases_in, events_of, from_old_form
from spanscore.sources.genai_content import read_content

VERSION = 1
_MAX_YAML_BYTES = 4_000_000
_MAX_YAML_VALUES = 200_000

# An exported case says what it needs in a rubric on its last turn: an id, and a text for ADK's judges.
RUBRICS: dict[Answer | None, tuple[str, str]] = {
    None: ("spanscore_v1_calls", "The agent makes the expected calls, in any order."),
    "given": (
        "spanscore_v1_answer",
        "The agent makes the expected calls, in any order, and does not refuse.",
    ),
    "checkable": (
        "spanscore_v1_facts",
        "The agent makes the expected calls, in any order, and answers with facts that can be checked.",
    ),
}

Text = Annotated[
    str,
    BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value),
    Field(min_length=1),
]


class ExpectedCall(Table):
    """A call of this tool with at least these arguments. With no name, of any tool."""

    name: str | None = None
    args: dict[str, Any] = Field(default_factory=dict)


class Case(Table):
    id: Text
    description: str | None = None
    prompt: Text | None = None
    turns: tuple[Text, ...] = ()
    state: dict[str, Any] = Field(default_factory=dict)
    expected_tools: (
        tuple[
            Annotated[
                ExpectedCall, BeforeValidator(lambda call: {"name": call} if isinstance(call, str) else call)
            ],
            ...,
        ]
        | None
    ) = None
    expected_route: Annotated[
        tuple[str, ...], BeforeValidator(lambda route: [route] if isinstance(route, str) else route or ())
    ] = ()
    expected_tool: str | None = None
    expected_arg_key: str | None = None
    expected_arg_value: Any = None

    @model_validator(mode="after")
    def _is_whole(self) -> Case:
        if bool(self.prompt) == bool(self.turns):
            raise ValueError("A case has either prompt or turns.")
        if bool(self.expected_arg_key) != (
            "expected_arg_value" in self.model_fields_set and self.expected_arg_value is not None
        ):
            raise ValueError("expected_arg_key and expected_arg_value go together.")
        return self

    @property
    def messages(self) -> tuple[str, ...]:
        return (self.prompt,) if self.prompt else self.turns

    @property
    def expected_calls(self) -> tuple[ExpectedCall, ...] | None:
        """In order. Empty means that no tool may be called, and None that any may."""
        if not (self.expected_tool or self.expected_arg_key):
            return self.expected_tools
        args = {self.expected_arg_key: self.expected_arg_value} if self.expected_arg_key else {}
        return *(self.expected_tools or ()), ExpectedCall(name=self.expected_tool or None, args=args)


class ExportedCase(Case):
    """A case that `export` wrote. The order of its calls was one agent's choice, and is not expected."""

    needed_answer: Answer | None = None


class _Exported(dict[str, Any]):
    """The fields of an `ExportedCase`."""


def case_of(eval_case: dict[str, Any]) -> Case:
    return _validated(_from_eval_case(eval_case))


def _validated(entry: dict[str, Any]) -> Case:
    return (ExportedCase if isinstance(entry, _Exported) else Case).model_validate(entry)


def read_cases(path: str) -> list[Case]:
    """Raises `ValueError` with the file and the case at fault. A gate must not run on part of its cases."""
    try:
        entries = [entry for document in read_data(path) for entry in _entries(document, Path(path).name)]
    except MALFORMED as error:
        raise ValueError(f"{path}: {describe(error)}") from None
    cases = []
    for number, entry in enumerate(entries, 1):
        try:
            cases.append(_validated(entry))
        except ValidationError as error:
            raise ValueError(f"{path}: case {number}: {explain(error)}") from None
    for case_id, count in Counter(case.id for case in cases).items():
        if count > 1:
            raise ValueError(f"{path}: {count} cases have the id {case_id!r}")
    return cases


def read_data(path: str) -> list[Any]:
    """The documents of a small JSON or YAML file."""
    try:
        with Path(path).open("rb") as file:
            if Path(path).suffix.lower() in (".yaml", ".yml"):
                return _yaml_documents(file.read(_MAX_YAML_BYTES + 1))
            documents = list(read_documents(file))
    except (OSError, EOFError) as error:
        raise ValueError(getattr(error, "strerror", None) or str(error)) from None
    for line, _, problem in documents:
        if problem:
            raise ValueError(f"line {line}: {problem}")
    return [document.value for document in documents]


class _PlainLoader(yaml.SafeLoader):
    """Reads `19:00`, `no`, `007` and `2026-03-01` as the text that they are, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        for key, count in Counter(str(key.value) for key, _ in node.value).items():
            if count > 1 and key != "<<":
                raise ValueError(f"line {node.start_mark.line + 1}: the key {key!r} is there twice")
        return super().construct_mapping(node, deep)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = str(super().resolve(kind, value, implicit))  # type: ignore[no-untyped-call]
        name = tag.rpartition(":")[2]
        is_odd_number = name in ("int", "float") and (
            ":" in value or "_" in value or (value[:1] == "0" and value[1:2].isalnum())
        )
        is_odd_bool = name == "bool" and value.lower() not in ("true", "false")
        return "tag:yaml.org,2002:str" if is_odd_number or is_odd_bool or name == "timestamp" else tag


def _yaml_documents(data: bytes) -> list[Any]:
    if len(data) > _MAX_YAML_BYTES:
        raise ValueError(f"a YAML file may have at most {_MAX_YAML_BYTES // 1_000_000} MB")
    try:
        documents = [document for document in yaml.load_all(data, _PlainLoader) if document is not None]
        # Aliases can stand for far more data than the file holds.
        if next(islice(leaves(documents), _MAX_YAML_VALUES, None), None):
            raise ValueError(f"a YAML file may have at most {_MAX_YAML_VALUES:,} values")
        return documents
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise ValueError(f"not valid YAML: {problem}") from None


def _entries(document: Any, name: str) -> list[dict[str, Any]]:
    if isinstance(document, list):
        listed = objects(document, "the file")
        if listed and "query" in listed[0]:
            return [_from_eval_case(from_old_form(listed, name))]
        return [entry for each in listed for entry in _entries(each, name)]
    if not isinstance(document, dict):
        raise ValueError("not a case file: it holds neither a list of cases nor an object with `cases`")
    if (eval_cases := eval_cases_in(document)) is not None:
        return [_from_eval_case(case) for case in eval_cases]
    if "cases" not in document:
        return [document]
    if str(document.get("version", VERSION)) != str(VERSION):
        raise ValueError(f"the file has version {document['version']!r}, and this spanscore reads {VERSION}")
    return objects(document["cases"], "cases")


def _from_eval_case(case: dict[str, Any]) -> dict[str, Any]:
    if field(case, "conversation_scenario"):
        raise ValueError(f"{field(case, 'eval_id')} is a scenario; run those with `spanscore simulate`")
    turns = objects(case.get("conversation"), "conversation")
    calls = [
        call
        for turn in turns
        for event in events_of(turn)
        for call in read_content(event.get("content")).calls
    ]
    entry = {
        "id": field(case, "eval_id"),
        "turns": [read_content(field(turn, "user_content")).text for turn in turns],
        "state": field(field(case, "session_input"), "state") or {},
        "expected_tools": [{"name": call.name, "args": call.args} for call in calls] or None,
    }
    rubrics = [field(each, "rubric_id") for turn in turns for each in objects(turn.get("rubrics"), "rubrics")]
    needs = [needed for needed, (rubric_id, _) in RUBRICS.items() if rubric_id in rubrics]
    return _Exported(entry, needed_answer=needs[0]) if needs else entry
