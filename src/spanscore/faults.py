"""Keeps spanscore's own faults away from the agent: they are counted, and logged at a limited rate."""

from __future__ import annotations

import logging
import time
import traceback
from collections import Counter
from collections.abc import Callable
from types import TracebackType

logger = logging.getLogger("spanscore")

LOG_INTERVAL_S = 60.0

counts: Counter[str] = Counter()
raise_faults = False  # The project's tests set this, so that containment cannot hide a bug.
_last_logged: dict[str, float] = {}
_warned: set[str] = set()


class contained:
    """A block whose exceptions are reported instead of raised. `place` comes from a small fixed set."""

    __slots__ = ("_on_error", "_place", "error")

    def __init__(self, place: str, on_error: Callable[[], None] | None = None) -> None:
        self._place = place
        self._on_error = on_error
        self.error: str | None = None  # The type of the exception, if there was one.

    def __enter__(self) -> contained:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool | None:
        if not isinstance(error, Exception):
            return None
        self.error = type(error).__name__
        report(self._place, error)
        if self._on_error:
            self._on_error()
        return not raise_faults


def report(place: str, error: BaseException) -> None:
    counts[place] += 1
    if _due(place):
        # An exception's message may quote the run, so only its type and frames are logged.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error(
            "%s in %s (%d so far); the agent is not affected.\n%s",
            type(error).__name__,
            place,
            counts[place],
            frames.rstrip(),
        )


def warn(message: str) -> None:
    """Log a warning, at most once a minute for each message."""
    if _due(message):
        logger.warning("%s", message)


def warn_once(message: str) -> None:
    """Log a warning about the input. Input can vary without end, so only the first hundred are logged."""
    if message not in _warned and len(_warned) < 100:
        _warned.add(message)
        logger.warning("%s", message)


def _due(key: str) -> bool:
    now = time.monotonic()
    if now - _last_logged.get(key, -LOG_INTERVAL_S) < LOG_INTERVAL_S:
        return False
    _last_logged[key] = now
    return True
