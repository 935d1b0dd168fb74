"""Settings: arguments first, then environment variables, then `spanscore.toml`."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

DEFAULT_FILE = "spanscore.toml"
CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_PREFIX = "SPANSCORE_"
_NOT_SETTINGS = {"SPANSCORE_CONFIG", "SPANSCORE_GATEWAY_TOKEN", "SPANSCORE_LIVE_MODEL"}


class ConfigError(ValueError):
    """A setting is wrong. The message names it and what would be valid."""


def not_one_of(what: str, name: object, valid: Iterable[str]) -> str:
    names = sorted(valid)
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"Unknown {what} {name!r}.{hint} Valid: {', '.join(names) or 'none'}."


class Table(BaseModel):
    """Frozen user input whose unknown keys are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_valid_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(not_one_of("key", key, cls.model_fields))
        return given


def explain(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
        if problem["type"] not in ("value_error", "missing"):
            message += f", not {problem['input']!r:.80}."
        problems.append(f"{place}: {message}" if place else message)
    return " ".join(problems)


Grounding = Literal["balanced", "strict"]


class ToolSettings(Table):
    writes: bool | None = None
    repeats: bool | None = None


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Check(Table):
    """A rule in CEL, on the calls of `tool` or else on the final answer."""

    name: Text
    tool: Text | None = None
    when: Text | None = None
    require: Text
    says: Text | None = None


class AgentSettings(Table):
    grounding: Grounding | None = None
    known: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    ignore_rules: tuple[Text, ...] = ()
    checks: tuple[Check, ...] = ()
    plan: Text | None = None
    creative: bool = False
    expected_iterations: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _checks_have_their_own_names(self) -> AgentSettings:
        names = [check.name for check in self.checks]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"Two checks have the name {twice!r}.")
        return self


class Settings(Table):
    version: Literal[1] = 1
    service_name: str | None = None
    sample_rate: Annotated[float, Field(ge=0, le=1)] = 1.0
    capture_content: bool = False
    record_only: bool = False
    annotate: tuple[Literal["phoenix", "langfuse", "mlflow"], ...] = ()
    model: Annotated[str, Field(min_length=1)] = "local"
    fallback: bool = True
    nli_model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    nli_threads: Annotated[int, Field(ge=1)] | None = None
    judge_always: bool = False
    judge_timeout: Annotated[float, Field(gt=0)] = 20.0
    judge_retries: Annotated[int, Field(ge=0)] = 2
    judge_concurrency: Annotated[int, Field(ge=1)] = 4
    judge_calls_per_minute: Annotated[int, Field(ge=1)] = 60
    wait_for_model: bool = False
    hold_seconds: Annotated[float, Field(gt=0)] = 5.0
    max_held_spans: Annotated[int, Field(ge=1)] = 8192
    session_memory_mb: Annotated[float, Field(gt=0)] = 128.0
    output_dir: str = ".spanscore"
    output_max_mb: Annotated[float, Field(gt=0)] = 100.0
    drift_baseline: str | None = None
    drift_warmup: Annotated[int, Field(ge=30)] = 500
    exempt: tuple[str, ...] = ()
    grounding: Grounding = "balanced"
    known: tuple[str, ...] = ()
    tools: dict[str, ToolSettings] = {}
    agents: dict[str, AgentSettings] = {}

    @property
    def needs_calls(self) -> bool:
        """Whether a session's calls must be remembered with their arguments and results."""
        return any(own.checks or own.plan for own in self.agents.values())

    def for_agent(self, name: str | None) -> AgentSettings:
        return _merged(self.agents, name or "", _NO_AGENT_SETTINGS)

    def for_tool(self, name: str) -> ToolSettings:
        return _merged(self.tools, name, _NO_TOOL_SETTINGS)


_NO_AGENT_SETTINGS, _NO_TOOL_SETTINGS = AgentSettings(), ToolSettings()
_FILE_ONLY = {"version", "agents", "tools"}
_LISTS = ("annotate", "exempt", "known")

_Section = TypeVar("_Section", bound=Table)


def _merged(sections: Mapping[str, _Section], name: str, merged: _Section) -> _Section:
    """The sections that match a name. Lists add up. Else the exact name wins, then the last pattern."""
    if not sections:
        return merged
    matching = [pattern for pattern in sections if pattern != name and fnmatchcase(name, pattern)]
    for section in (sections[key] for key in (*matching, name) if key in sections):
        given = {key: getattr(section, key) for key in section.model_fields_set}
        lists = {key: getattr(merged, key) + value for key, value in given.items() if type(value) is tuple}
        merged = merged.model_copy(update=given | lists)
    return merged


def load_settings(config: str | os.PathLike[str] | None = None, **arguments: Any) -> Settings:
    """Merge the three sources. An argument of None counts as not given."""
    merged: dict[str, Any] = {}
    given = {name: value for name, value in arguments.items() if value is not None}
    for origin, values in (
        _from_file(config),
        ("the environment", _from_environment()),
        ("arguments", given),
    ):
        try:
            Settings.model_validate(values)
        except ValidationError as error:
            raise ConfigError(f"Wrong setting in {origin}: {explain(error)}") from None
        merged |= values
    return Settings.model_validate(merged)


def settings_file(config: str | os.PathLike[str] | None) -> Path | None:
    path = Path(config or os.environ.get("SPANSCORE_CONFIG") or DEFAULT_FILE)
    return None if path == Path(DEFAULT_FILE) and not path.exists() else path


def _from_file(config: str | os.PathLike[str] | None) -> tuple[str, dict[str, Any]]:
    if (path := settings_file(config)) is None:
        return DEFAULT_FILE, {}
    try:
        return str(path), tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise ConfigError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def _from_environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    if service := os.environ.get("OTEL_SERVICE_NAME"):
        values["service_name"] = service
    if capture := os.environ.get(CAPTURE_VARIABLE):
        # Plain "true" asks for content in log events only.
        values["capture_content"] = capture.upper() in ("SPAN_ONLY", "SPAN_AND_EVENT")
    valid = {_PREFIX + name.upper(): name for name in Settings.model_fields if name not in _FILE_ONLY}
    for variable, text in os.environ.items():
        if not variable.startswith(_PREFIX) or variable in _NOT_SETTINGS or not text:
            continue
        if variable in valid:
            name = valid[variable]
            values[name] = [part.strip() for part in text.split(",")] if name in _LISTS else text
        elif get_close_matches(variable.removeprefix(_PREFIX).lower(), valid.values(), cutoff=0.8):
            # Only near misses: Kubernetes sets SPANSCORE_PORT and the like for a service of that name.
            raise ConfigError(not_one_of("variable", variable, valid))
    return values
