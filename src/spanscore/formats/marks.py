"""The file of marks that the report's page downloads."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from spanscore.config import ConfigError, Table, explain
from spanscore.sources.files.documents import names_its_format

FORMAT = "spanscore-marks"
VERSION = 1

Mark = Literal["right", "wrong"]


class _Entry(Table):
    id: str
    mark: Mark
    # For a person who reads the file.
    session: str = ""
    turn: int = 0
    score: str = ""
    finding: str = ""


class _File(Table):
    format: Literal["spanscore-marks"]
    version: Literal[1]
    marks: list[_Entry]


def is_marks_file(path: str) -> bool:
    return names_its_format(path, FORMAT)


def read_marks(path: str) -> dict[str, Mark]:
    """By the alarm's id. Call it on what `is_marks_file` accepts."""
    document = json.loads(Path(path).read_bytes())
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise ConfigError(f"{path} has version {version}, and this spanscore reads {VERSION}; upgrade it.")
    try:
        return {each.id: each.mark for each in _File.model_validate(document).marks}
    except ValidationError as error:
        raise ConfigError(f"{path} is no valid file of marks: {explain(error)}") from None
