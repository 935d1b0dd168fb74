"""Telling a credential, so that it is never evidence, recorded, or shown to a judge."""

from __future__ import annotations

import re
from typing import Any

REQUEST = "adk_request_credential"
WITHHELD = "[credential]"

# ADK's `AuthCredential` in either spelling, and Google's authorized-user JSON, which ADK's toolsets cache.
_SHAPES = (
    ({"auth_type", "authType"}, {"api_key", "apiKey", "http", "oauth2", "service_account", "serviceAccount"}),
    ({"refresh_token", "token"}, {"client_secret", "token_uri"}),
)
_MARKS = (b"auth_type", b"authType", b"token_uri", b"client_secret", REQUEST.encode())
_KEY = re.compile(
    r"(?:^|:)adk_(?:oauth|apikey|http|openidconnect)|_token_cache$|_exchanged_credential$"
    r"|(?:^|[\W_])(?:(?:access|auth|bearer|id|refresh|api|oauth|session)[_-]?token|api[_-]?key|secret|password"
    r"|credentials?)$|^(?:\w+:)?token$",
    re.I,
)
_TOKEN = re.compile(r"ya29\.[\w.-]{20}|eyJ[\w-]{8,}\.[\w-]{8,}\.|Bearer \S{16}")
# The state keys that this process's tools are set up to keep a credential under.
named_keys: set[str] = set()


def is_credential(key: str, value: Any) -> bool:
    """Whether an entry of a session's state is one. A flag or a count under such a key is not."""
    if value is None or isinstance(value, int | float):
        return False
    if key.removeprefix("temp:") in named_keys or _KEY.search(key):
        return True
    return isinstance(value, str) and _TOKEN.match(value) is not None


def may_hold_one(encoded: bytes) -> bool:
    return any(mark in encoded for mark in _MARKS)


def without_credentials(value: Any) -> Any:
    """JSON data with each credential object, and each answer to a request for one, replaced."""
    if isinstance(value, list):
        return [without_credentials(item) for item in value]
    if not isinstance(value, dict):
        return value
    if any(value.keys() & kind and value.keys() & secret for kind, secret in _SHAPES):
        return WITHHELD
    if value.get("name") == REQUEST and "response" in value:
        return value | {"response": WITHHELD}
    return {key: without_credentials(item) for key, item in value.items()}
