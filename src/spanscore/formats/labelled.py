"""Labelled rows for `spanscore calibrate`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from spanscore.score import ADHERENCE, GROUNDEDNESS
from spanscore.sources.files.documents import read_documents

_LABEL_KEYS = ("grounded", "followed", "label")
_LABELS = {
    "true": True,
    "pass": True,
    "1": True,
    "yes": True,
    "false": False,
    "fail": False,
    "0": False,
    "no": False,
}


class LabelledRow(NamedTuple):
    name: str
    inputs: dict[str, Any]
    is_good: bool


def read_labelled(path: str, on_problem: Callable[[str], None]) -> Iterator[LabelledRow]:
    try:
        with Path(path).open("rb") as file:
            for line, value, problem in read_documents(file):
                for entry in value if isinstance(value, list) else [value]:
                    try:
                        yield _row(entry, problem)
                    except ValueError as error:
                        on_problem(f"{path}:{line}: {error}")
    except (OSError, EOFError, UnicodeError) as error:
        on_problem(f"{path}: {getattr(error, 'strerror', None) or error}")


def _row(entry: Any, problem: str | None) -> LabelledRow:
    if problem or not isinstance(entry, dict):
        raise ValueError(problem or "a row is a JSON object")
    label = next((str(entry[key]).lower() for key in _LABEL_KEYS if key in entry), None)
    if label not in _LABELS:
        raise ValueError(
            f"a row needs {', '.join(_LABEL_KEYS[:-1])} or {_LABEL_KEYS[-1]}, set to true or false"
        )
    given = "context" if entry.get("context") is not None and "followed" not in entry else "instruction"
    if entry.get("output") is None or entry.get(given) is None:
        raise ValueError("a row needs output, and context or instruction")
    inputs = {
        "output": entry["output"],
        given: entry[given],
        "input": entry.get("question") or entry.get("input"),
    }
    return LabelledRow(GROUNDEDNESS if given == "context" else ADHERENCE, inputs, _LABELS[label])
