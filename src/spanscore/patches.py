"""Wrapping other libraries' methods, and undoing it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import wrapt

from spanscore import faults

Wrapper = Callable[[Callable[..., Any], Any, tuple[Any, ...], dict[str, Any]], Any]


class Patches:
    def __init__(self) -> None:
        self.active: list[str] = []
        self.missing: list[str] = []
        self._undo: list[tuple[type, str, Any, Any]] = []
        self._on = True

    def wrap(self, module: str, method: str, wrapper: Wrapper) -> None:
        """`method` is `Class.name`. One that is not there is noted in `missing`."""
        class_name, name = method.split(".")
        try:
            owner = getattr(import_module(module), class_name)
            original = vars(owner)[name]
        except (ImportError, AttributeError, KeyError):
            self.missing.append(method)
            return
        patched = wrapt.FunctionWrapper(original, wrapper, enabled=lambda: self._on)
        setattr(owner, name, patched)
        self._undo.append((owner, name, original, patched))
        self.active.append(method)

    def warn_of_missing(self) -> None:
        if self.missing:
            faults.warn(
                f"This version of ADK or OpenTelemetry has no {', '.join(self.missing)}. The agent is not "
                "affected, but some scores will be missing. Upgrade spanscore."
            )

    def undo(self) -> None:
        """A wrapper that another library has since wrapped stays in place, switched off."""
        self._on = False
        for owner, name, original, patched in reversed(self._undo):
            with suppress(KeyError):
                if vars(owner)[name] is patched:
                    setattr(owner, name, original)
        self._undo.clear()
