"""Which sessions are scored."""

from __future__ import annotations

import hashlib


def is_sampled(session_id: str, rate: float) -> bool:
    """The same answer in every process, so that a session is scored whole or not at all."""
    return (
        rate >= 1
        or int.from_bytes(hashlib.blake2b(session_id.encode(errors="replace"), digest_size=8).digest())
        < rate * 2**64
    )
