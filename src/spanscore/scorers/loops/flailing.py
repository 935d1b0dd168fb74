"""Calls of one tool that vary their arguments and get nowhere."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from spanscore.jsonlike import leaves
from spanscore.record.steps import ToolCall
from spanscore.scorers.text import key_words, stems, words, wordset
from spanscore.scorers.tool_calls import is_empty, unwrap

FLAILING_FAILS_AT = 5
_QUERY_KEYS = wordset("query q search keyword keywords term terms question phrase")
_SEARCHES = wordset("search find lookup retrieve")
_MAX_CHARS = 50_000
_DIGITS = re.compile(r"\d+")


class Attempts:
    """One tool's calls since it last brought something new."""

    def __init__(self) -> None:
        self.count = 0
        self.failed = False
        self._seen: set[str] = set()  # What the results said.
        self._tried: set[str] = set()  # The words of the arguments.
        self._last: ToolCall | None = None

    def goes_on(self, call: ToolCall, user_message: str) -> bool:
        """Whether a call is one more try at the same thing, as far as its arguments tell."""
        last = self._last
        # Calls made together could not learn from each other.
        if last is None or last.decided_at == call.decided_at:
            return False
        new = _stems_in(call.args) - self._tried
        if self.failed:
            # Working through the user's own list is no flailing.
            return not (new and new <= _stems_in(user_message))
        changed = [key for key in {*call.args, *last.args} if call.args.get(key) != last.args.get(key)]
        queries = [call.args[key] for key in changed if is_query(call, key)]
        is_rewording = any(" " in each.strip() or _stems_in(each) & self._tried for each in queries)
        is_next_item = new and (new <= _stems_in(user_message) or any(each.isdigit() for each in new))
        return is_rewording and not is_next_item

    def take(self, call: ToolCall, user_message: str, *, failed: bool) -> None:
        said = _said(call, failed=failed)
        if (
            said is None
            or failed != self.failed
            or not (said == self._seen if failed else said <= self._seen)
        ):
            self.count, self._tried = 1, set()
            self._seen = (said or set()) | (set() if failed or self.failed else self._seen)
        elif self.goes_on(call, user_message):
            self.count += 1
        self.count, self.failed, self._last = max(self.count, 1), failed, None if said is None else call
        self._tried |= set() if said is None else _stems_in(call.args)


def is_query(call: ToolCall, key: str) -> bool:
    is_named_so = not _QUERY_KEYS.isdisjoint(key_words(key))
    is_only_one = len(call.args) == 1 and not _SEARCHES.isdisjoint(key_words(call.name))
    return isinstance(call.args.get(key), str) and (is_named_so or is_only_one)


def _said(call: ToolCall, *, failed: bool) -> set[str] | None:
    """What an error or a search says besides its own arguments. None for any other result."""
    if call.result.size > _MAX_CHARS or not (failed or any(is_query(call, key) for key in call.args)):
        return None
    if not failed and is_empty(call.result.value):
        return set()
    payload = unwrap(call.result.value)
    if isinstance(payload, dict) and any(isinstance(each, list) for each in payload.values()):
        # A number beside the hits tells of the search, such as the time that it took.
        payload = {key: each for key, each in payload.items() if not isinstance(each, int)}
    said = _texts([call.error, payload])
    for given in sorted(_texts(call.args), key=len, reverse=True):
        said = [text.replace(given, "") for text in said] if len(given) > 2 else said
    # A relevance score, like an error's line number, changes when nothing else does.
    return {_DIGITS.sub("", text) if failed else text for text in said}


def _texts(data: Any) -> list[str]:
    return [str(value) for _, value in leaves(data) if value is not None and not isinstance(value, float)]


def _stems_in(data: Any) -> set[str]:
    found: Iterable[str] = (word for _, value in leaves(data) for word in words(str(value)[:4000]))
    return set(stems(found))
