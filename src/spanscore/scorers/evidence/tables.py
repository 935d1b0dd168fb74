"""The tables in a result, in whichever shape a tool gave them."""

from __future__ import annotations

import csv
import re
from contextlib import suppress
from typing import Any, NamedTuple

from spanscore.scorers.evidence.numbers import find_numbers
from spanscore.scorers.evidence.records import Record, is_table
from spanscore.scorers.text import sentences, words

_MAX_CSV_CHARS = 50_000
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?")
_MAX_DEPTH = 3
_MAX_PROSE_CHARS = 3000
_LABEL = re.compile(r"(?:[-*•] |The )?([A-Z][\w-]*(?: [A-Z\d][\w-]*){0,3})")


class Table(NamedTuple):
    """Records that are alike, in the order of the result. `name` is the key that they were under."""

    name: str
    rows: list[Record]

    def column(self, key: str) -> list[float] | None:
        """The numbers under a key, if every row has one."""
        found = [row.numbers[key] for row in self.rows if key in row.numbers]
        return found if len(found) == len(self.rows) else None

    @property
    def columns(self) -> dict[str, list[float]]:
        return {key: found for key in self.rows[0].numbers if (found := self.column(key))}


def with_rows(value: Any, depth: int = 0) -> Any:
    """The value with each CSV text, map of names to numbers and list of cells as a list of objects."""
    if isinstance(value, str):
        return _csv_rows(value) or value
    if not isinstance(value, dict) or depth > _MAX_DEPTH or len(value) > 500:
        return value
    kinds = {float if type(each) is int else type(each) for each in value.values()}
    if len(value) > 1 and kinds in ({float}, {str}) and not any(key[:1].islower() for key in value):
        return [{"name": key, "amount" if float in kinds else "status": each} for key, each in value.items()]
    heads = value.get("columns") or value.get("headers")
    opened = {}
    for key, each in value.items():
        if isinstance(heads, list) and isinstance(each, list) and each and type(each[0]) is list:
            each = [dict(zip(map(str, heads), row, strict=False)) for row in each if type(row) is list]
        opened[key] = with_rows(each, depth + 1)
    return opened


def _csv_rows(text: str) -> list[dict[str, Any]]:
    if len(text) > _MAX_CSV_CHARS or text.count("\n") < 2:
        return []
    lines = [line.strip("| ") for line in text.strip().split("\n") if line.strip("|-: ")] or [""]
    delimiter = max(",;\t|", key=lines[0].count)
    if delimiter not in lines[0] or len(lines) < 3 or any(map(str.isdigit, lines[0].split(delimiter))):
        return []
    with suppress(csv.Error):
        heads, *rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter))
        if all(len(row) == len(heads) for row in rows) and max(map(len, heads)) <= 30:
            return [dict(zip(heads, map(_cell, row), strict=True)) for row in rows]
    return []


def _cell(text: str) -> str | float:
    return text if not _PLAIN_NUMBER.fullmatch(text) else float(text) if "." in text else int(text)


def _parallel_rows(text: str) -> list[dict[str, Any]]:
    """Sentences or lines that each open with a name and go on alike: "Basic costs $9. Team costs $24."."""
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for start, end in sentences(text):
        if label := _LABEL.match(text, start, end):
            rest = text[label.end() : end]
            cells = {
                "_".join([*words(rest[:at])[-1:], *words(rest[to:])[:1] * (not readings[0].unit)])
                or "amount": readings[0].value
                for at, to, readings in find_numbers(rest)
            }
            groups.setdefault(tuple(cells), []).append({"name": label[1], **cells})
    rows = max((rows for keys, rows in groups.items() if keys), key=len, default=[])
    return rows if len({row["name"] for row in rows}) == len(rows) > 1 else []


def find_tables(value: Any, name: str = "", depth: int = 0) -> list[Table]:
    """The outermost lists of objects or of texts, and maps of ids to objects."""
    if isinstance(value, str) and len(value) <= _MAX_PROSE_CHARS:
        value = _parallel_rows(value)
    if isinstance(value, list):
        rows = [{"name": each} if isinstance(each, str) else each for each in value]
        is_whole = rows and all(isinstance(row, dict) for row in rows)
        return [Table(name, [Record(row, None, None, False) for row in rows])] if is_whole else []
    if not isinstance(value, dict) or depth > _MAX_DEPTH:
        return []
    if is_table(value):
        return [Table(name, [Record(row, None, key, False) for key, row in value.items()])]
    return [table for key, each in value.items() for table in find_tables(each, key, depth + 1)]
