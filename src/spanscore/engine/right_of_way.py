"""Scoring shares the interpreter lock with the agent, so it waits for a moment when the agent is idle."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# With no step for this long, the agents are taken to be waiting for a model, a tool or a user.
QUIET_S = 0.01


class RightOfWay:
    def __init__(self) -> None:
        self._quiet_at = 0.0
        self._waivers: list[None] = []  # No lock, since a signal handler may flush.
        self._woken = threading.Event()

    def claim(self) -> None:
        """An agent is at work."""
        self._quiet_at = time.monotonic() + QUIET_S

    @contextmanager
    def waived(self) -> Iterator[None]:
        """For as long as the application itself waits for scores."""
        self._waivers.append(None)
        try:
            self._woken.set()
            yield
        finally:
            self._waivers.pop()

    def give_way(self, until: float) -> None:
        """Wait for the agents to be idle, but not past `until`."""
        while not self._waivers and (left := min(self._quiet_at, until) - time.monotonic()) > 0:
            if self._woken.wait(left):
                self._woken.clear()
