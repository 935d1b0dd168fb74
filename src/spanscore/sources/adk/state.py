"""A session's state, as the record keeps it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from spanscore.credentials import is_credential
from spanscore.jsonlike import Json, clean_text


def captured_state(state: Mapping[str, Any]) -> dict[str, Json]:
    """A copy of the state, less ADK's own keys and any credential."""
    return {
        clean_text(key): Json.capture(value)
        for key, value in state.items()
        if not key.startswith(("_adk", "temp:_adk", "__")) and not is_credential(key, value)
    }
