"""The strings in a function's code. They were written before any run, so they hold nothing from one."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any

_MAX_DEPTH = 3


def constants_of(function: Any, depth: int = _MAX_DEPTH) -> Iterator[str]:
    """Its literals, and those of the variables and the helpers of its module that it names."""
    function = inspect.unwrap(getattr(function, "func", function))
    function = function if inspect.isroutine(function) else type(function).__call__
    code = getattr(function, "__code__", None)
    if code is None or not depth:
        return
    names: set[str] = set()
    yield from _literals(code, names)
    named = [function.__globals__.get(name) for name in names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It is not filled yet.
            named.append(cell.cell_contents)
    for value in named:
        if isinstance(value, str):
            yield value
        elif inspect.isfunction(value) and value.__module__ == function.__module__:
            yield from constants_of(value, depth - 1)


def _literals(value: Any, names: set[str]) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, CodeType):
        names.update(value.co_names)
        yield from _literals(value.co_consts, names)
    elif isinstance(value, tuple | frozenset):
        for each in value:
            yield from _literals(each, names)
