"""CEL, on Google's runtime. It has no side effects, uses RE2, and stops after 10,000 iterations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

_STRING = r"""[rR]?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_PATTERN = re.compile(rf"\.matches\(\s*({_STRING})\s*\)")
_STATUS = re.compile(r"^[A-Z_]+: (?:ERROR: )?| \[[A-Z_]+\]$| \(in container ''\)")
_PLACE = re.compile(r"<input>:(\d+):(\d+): ")
_MIXED_NUMBERS = re.compile(r"overload for '_[<>=!]=?_' applied to '\((?:int, double|double, int)\)'")
_MISSING = re.compile(r'Key not found in map : "(.*)"')


class Undecided(NamedTuple):
    """Why an expression has no answer. Only `cause` may quote the run."""

    cause: str
    safe_cause: str


@cache
def _environment() -> Any:
    # Imported on first use, since it takes 20 MB.
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_math, ext_optional, ext_strings

    fields = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    variables = {"text": cel.Type.STRING, "user_message": cel.Type.STRING, "calls": cel.Type.List(fields)}
    return cel.NewEnv(
        variables={"args": fields, "state": fields, **variables},
        extensions=[
            ext_bindings.ExtBindings(),
            ext_math.ExtMath(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
    )


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> Any:
    try:
        return _environment().compile(expression)
    except RuntimeError as error:
        # CEL compares an int with a double when it runs. Only its type checker objects.
        if all(map(_MIXED_NUMBERS.search, str(error).split("\nERROR: "))):
            return _environment().compile(expression, disable_check=True)
        raise


def problem_with(expression: str) -> str | None:
    """What makes an expression unusable as a condition, with the place."""
    try:
        gives = _compiled(expression).return_type().name()
    except RuntimeError as error:
        errors = _STATUS.sub("", str(error)).split("\nERROR: ")
        first = next(each for each in errors if not _MIXED_NUMBERS.search(each))
        return _PLACE.sub(r"line \1, column \2: ", first.partition("\n")[0])
    if gives not in ("BOOL", "DYN"):
        return f"it must give true or false, and it gives {gives.lower()}"
    for pattern in _PATTERN.finditer(expression):
        if isinstance(outcome := evaluate(f'"".matches({pattern[1]})', {}), Undecided):
            return f"character {pattern.start(1) + 1}: {outcome.cause}"
    return None


def evaluate(expression: str, variables: Mapping[str, Any]) -> bool | Undecided:
    try:
        outcome = _compiled(expression).eval(data=variables)
    except RuntimeError as error:
        return _undecided(str(error), expression)
    if outcome.type().name() == "ERROR":
        return _undecided(outcome.value(), expression)
    value = outcome.value()
    return value if isinstance(value, bool) else Undecided(*["it gave neither true nor false"] * 2)


def _undecided(message: str, expression: str) -> Undecided:
    message = _STATUS.sub("", message)
    if missing := _MISSING.match(message):
        cause = f"the field {missing[1]} is missing"
        return Undecided(cause, cause if missing[1] in expression else "a field is missing")
    if "Iteration budget" in message:
        return Undecided(*["it takes more than 10,000 iterations"] * 2)
    if message.startswith(("No matching overloads", "Applying SELECT")):
        safe = "a value has the wrong type"
        return Undecided(f"{safe} ({message})", safe)
    return Undecided(message, "a value could not be used")


def reads(expression: str, name: str) -> bool:
    """Whether the expression may use a variable or a field of this name."""
    return re.search(rf"\b{name}\b", expression) is not None


def _keys(expression: str, owner: str) -> Iterator[str]:
    pattern = rf"""{_STRING}|{owner}(?:\.\??(\w++)(?!\()|\[\??\s*["'](\w+)["'])"""
    return (key for match in re.finditer(pattern, expression) for key in match.groups() if key)


def arguments_in(expression: str) -> set[str]:
    """The arguments of the step's own call that the expression names."""
    return set(_keys(expression, r"(?<![\w.])args"))


def earlier_arguments_in(expression: str) -> set[str]:
    return set(_keys(expression, r"\.args"))


def tools_in(expression: str) -> set[str]:
    """The names that the name of an earlier call is compared with."""
    name = r"(?<![\w.])(?!(?:args|state)\b)(?:{})\.name"
    calls = re.findall(r"\bcalls\.\w+\(\s*(\w+)\s*,", expression)
    name = name.format("|".join([*calls, r"calls\[[^\]]*\]"]))
    compared = re.findall(
        rf"{name}\s*(?:[!=]=\s*({_STRING})|in\s*\[([^\]]*)\])|({_STRING})\s*[!=]=\s*{name}", expression
    )
    return {text.strip("\"'") for groups in compared for text in re.findall(_STRING, " ".join(groups))}
