"""Short hashes that tell one prompt or one set of tools from another, and hold no content."""

from __future__ import annotations

import hashlib
from functools import lru_cache

from spanscore.jsonlike import Json, dumps


@lru_cache(maxsize=256)
def fingerprint(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=4).hexdigest()


@lru_cache(maxsize=256)
def tools_fingerprint(tools: Json) -> str | None:
    return fingerprint(dumps(tools.value, sort_keys=True)) if tools.value else None
