"""Whether results say the same thing, apart from noise such as a process id or the time of the call."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from spanscore.jsonlike import leaves
from spanscore.scorers.text import key_words, wordset
from spanscore.scorers.tool_calls import is_empty, unwrap

# A word with a digit in it, or a date with its time.
_VARIABLE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:[\d:.+Z-]+|(?<![\w-])(?=[\w-]{0,80}\d)[\w-]+(?:[.:]\d\w*)*")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_DURATION = re.compile(r"[\d.]+(?:[mµn]?s|sec)")
_CLOCK = re.compile(r"\d\d:\d\d:[\d.]+")
_ENVELOPE = (None, True, "", "ok", "success", "OK", "SUCCESS")
# A key is a hint where values alone cannot tell: latencies vary as readings do, and an ETA as a clock does.
_STAMP_KEYS = wordset("timestamp ts nonce etag latency elapsed took ms duration uptime")
_MEANT_TIMES = wordset("eta due arrival departure delivery expected estimated scheduled deadline slot")
_CLOCK_STEP_S = 600
_SERIAL_FROM = 1000
_SERIAL_STEP = 0.02
_RICH_FROM_VALUES = 8


class Outcome(NamedTuple):
    """A result, as a frame that stays and the values in it that may vary."""

    frame: tuple[Any, ...]
    values: tuple[tuple[str, str], ...]  # Each with its key.
    is_void: bool  # It is an error, or nothing was found.
    is_open: bool  # It tells of something that is under way.
    echoes: frozenset[str]  # The call's own arguments.


def outcome_of(result: Any, args: Any, *, failed: bool, is_open: bool) -> Outcome:
    frame: list[Any] = []
    values: list[tuple[str, str]] = []
    for path, value in leaves(unwrap(result)):
        key = next((part for part in reversed(path) if isinstance(part, str)), "")
        if isinstance(value, bool) or value is None:
            frame.append((path, value))
        elif not _STAMP_KEYS.isdisjoint(key_words(key)) and " " not in str(value):
            frame.append((path, "#"))
            values.append((key, str(value)))
        else:
            frame.append((path, _VARIABLE.sub("#", str(value))))
            values += [(key, each) for each in _VARIABLE.findall(str(value))]
    echoes = frozenset(str(value) for _, value in leaves(args))
    return Outcome(tuple(frame), tuple(values), failed or is_empty(result), is_open, echoes)


def are_the_same(outcomes: Sequence[Outcome], used: str) -> bool:
    """Whether all that differs between successive outcomes is noise. `used` holds later calls' arguments."""
    last = outcomes[-1]
    if any(each.frame != last.frame or len(each.values) != len(last.values) for each in outcomes):
        return False
    columns = [
        (column[0][0], [value for _, value in column])
        for column in zip(*(each.values for each in outcomes), strict=True)
    ]
    changing = [(key, series) for key, series in columns if len(set(series)) > 1]
    if not changing:
        return True
    steady = [series[0] for _, series in columns if len(set(series)) == 1]
    steady += [text for _, text in last.frame if text not in _ENVELOPE and _is_telling(text)]
    rest = sum(1 + str(each).count(" ") // 3 for each in steady if each not in last.echoes)
    # A result that holds nothing else, such as the time or a new id, is what was asked for.
    return bool(rest or last.is_void) and all(
        not any(value in used for value in series if len(value) > 2) and _is_noise(key, series, last, rest)
        for key, series in changing
    )


def _is_telling(frame_text: Any) -> bool:
    return not isinstance(frame_text, str) or "#" not in frame_text or frame_text.count(" ") > 1


def _is_noise(key: str, series: list[str], last: Outcome, rest: int) -> bool:
    if not _MEANT_TIMES.isdisjoint(key_words(key)):
        return False
    if not _STAMP_KEYS.isdisjoint(key_words(key)) or all(map(_DURATION.fullmatch, series)):
        return True
    if (seconds := _as_seconds(series)) is not None:
        return all(0 <= later - earlier <= _CLOCK_STEP_S for earlier, later in pairwise(seconds))
    if any(earlier == later for earlier, later in pairwise(series)):
        return False
    if all(map(_NUMBER.fullmatch, series)):
        return _is_noisy_number([float(each) for each in series], last, rest)
    return all(any(map(str.isalpha, each)) or len(each) > 10 for each in series)  # Ids, unlike dates.


def _is_noisy_number(series: list[float], last: Outcome, rest: int) -> bool:
    steps = [later - earlier for earlier, later in pairwise(series)]
    falls, rises = all(step < 0 for step in steps), all(step > 0 for step in steps)
    is_large = all(each >= _SERIAL_FROM and each.is_integer() for each in series)
    if last.is_void:
        return is_large or not falls  # Fewer and fewer failures are progress.
    if rises or falls:
        return rises and is_large and max(steps) < _SERIAL_STEP * series[0] and not last.is_open
    return is_large or rest >= _RICH_FROM_VALUES


def _as_seconds(series: list[str]) -> list[float] | None:
    dated = [f"2000-01-01T{each}" if _CLOCK.fullmatch(each) else each for each in series]
    try:
        return [datetime.fromisoformat(each).timestamp() for each in dated] if ":" in dated[0] else None
    except (ValueError, OverflowError):
        return None
