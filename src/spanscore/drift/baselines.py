"""The file in which baselines are saved."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from spanscore.config import ConfigError, Table, explain
from spanscore.drift.detector import MIN_BASELINE, Baseline
from spanscore.drift.history import Reference
from spanscore.drift.rates import Rate
from spanscore.drift.series import Series
from spanscore.sources.files.documents import names_its_format
from spanscore.traits import Trait

_FORMAT = "spanscore-baseline"
_MAX_TRAITS = 100


class _Trait(Table):
    field: str
    value: str
    failed: Annotated[float, Field(ge=0)]
    sessions: Annotated[float, Field(ge=0)]


class _Entry(Table):
    agent: str
    name: str
    scorer: str
    size: Annotated[int, Field(ge=MIN_BASELINE)]
    mean: Annotated[float, Field(ge=0, le=1)]
    variance: Annotated[float, Field(ge=0, le=1)]
    failed: Annotated[float, Field(ge=0, le=1)]
    traits: list[_Trait] = Field(default_factory=list)  # Since version 2.


class _File(Table):
    format: Literal["spanscore-baseline"]
    version: Literal[1, 2]
    series: list[_Entry]


def baselines_to_json(references: dict[Series, Reference]) -> bytes:
    entries = [
        series._asdict() | baseline._asdict() | {"traits": _commonest(traits)}
        for series, (baseline, traits) in sorted(references.items())
    ]
    return json.dumps({"format": _FORMAT, "version": 2, "series": entries}, indent=2).encode() + b"\n"


def _commonest(traits: Mapping[Trait, Rate]) -> list[dict[str, Any]]:
    ranked = sorted(traits.items(), key=lambda each: (-each[1].total, each[0]))[:_MAX_TRAITS]
    return [trait._asdict() | {"failed": rate.failed, "sessions": rate.total} for trait, rate in ranked]


def is_baseline_file(path: str) -> bool:
    return names_its_format(path, _FORMAT)


def read_baselines(path: str) -> dict[Series, Reference]:
    try:
        saved = _File.model_validate(json.loads(Path(path).read_bytes()))
    except OSError as error:
        raise ConfigError(f"Cannot read the baseline {path}: {error.strerror}.") from None
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else f"{error}."
        raise ConfigError(
            f"{path} is no baseline that `spanscore drift --save-baseline` wrote: {cause}"
        ) from None
    return {
        Series(each.agent, each.name, each.scorer): Reference(
            Baseline(each.size, each.mean, each.variance, each.failed),
            {
                Trait(own.field, own.value): Rate(min(own.failed, own.sessions), own.sessions)
                for own in each.traits
            },
        )
        for each in saved.series
    }
