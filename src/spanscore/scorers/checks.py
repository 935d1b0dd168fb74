"""The simple scorers: `contains`, `regex` and `json_schema`."""

from __future__ import annotations

import json
import re
from typing import Any

from spanscore.jsonlike import path_text
from spanscore.record.steps import BaseStep
from spanscore.score import Score, brief, quote
from spanscore.scorers.base import Context, Scorer


class Check(Scorer):
    """A scorer for `evaluate()` alone: no step has its inputs."""

    kinds = ()

    def score(self, step: BaseStep, context: Context) -> None:
        return None


def contains(output: str, keyword: str) -> Score:
    if not isinstance(keyword, str) or not keyword:
        raise ValueError(f"keyword is the text to look for, not {keyword!r:.60}.")
    found = keyword in output
    verb = "contains" if found else "does not contain"
    return Score(
        "contains",
        float(found),
        reason=f"The output {verb} {quote(keyword)}.",
        safe_reason=f"The output {verb} the keyword.",
    )


def regex(output: str, pattern: str | re.Pattern[str]) -> Score:
    try:
        found = re.search(pattern, output) is not None
    except re.error as error:
        raise ValueError(f"pattern is not a valid regular expression: {error}.") from None
    return Score(
        "regex", float(found), reason=f"The output {'matches' if found else 'does not match'} the pattern."
    )


def json_schema(output: Any, schema: dict[str, Any]) -> Score:
    from jsonschema import SchemaError, validators

    if not isinstance(schema, dict | bool):
        raise ValueError(
            "schema is a JSON Schema as a dict. For a pydantic model, give its model_json_schema()."
        )
    try:
        validators.validator_for(schema).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"schema is not a valid JSON Schema: {error.message}.") from None
    try:
        data = json.loads(output) if isinstance(output, str) else output
    except (ValueError, RecursionError):
        return Score("json_schema", 0.0, reason="The output is not JSON.")
    if problem := schema_problem(data, schema):
        safe = "The output does not match the schema"
        return Score("json_schema", 0.0, reason=f"{safe}: {brief(problem, 200)}.", safe_reason=f"{safe}.")
    return Score("json_schema", 1.0, reason="The output matches the schema.")


class Contains(Check):
    name = "contains"
    evaluate = staticmethod(contains)


class Regex(Check):
    name = "regex"
    evaluate = staticmethod(regex)


class JsonSchema(Check):
    name = "json_schema"
    evaluate = staticmethod(json_schema)


def schema_problem(data: Any, schema: dict[str, Any]) -> str | None:
    from jsonschema import exceptions, validators
    from referencing import Registry

    # An empty registry keeps a `$ref` from being fetched over the network.
    error = exceptions.best_match(
        validators.validator_for(schema)(schema, registry=Registry()).iter_errors(data)
    )
    if error is None:
        return None
    place = path_text(tuple(error.absolute_path))
    return (f"{place}: {error.message}" if place else str(error.message))[:2000]
