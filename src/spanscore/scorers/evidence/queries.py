"""The query for each kind of value: the few ways in which the evidence may spell it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache

import stringzilla

from spanscore.scorers.evidence import hits
from spanscore.scorers.evidence.corpus import digits_of
from spanscore.scorers.evidence.dates import MONTH_NAMES, Day
from spanscore.scorers.evidence.numbers import NUMBER_WORDS, UNITS, Number, spelled_numbers
from spanscore.scorers.evidence.source import Query, Source
from spanscore.scorers.evidence.values import EMAIL
from spanscore.scorers.text import squash, stems, words

_SCALES = (3, 4, 5, 6, 7, 8, 9, 12)  # The powers of ten that have a word or a sign: k, 万, lakh and so on.
_BEFORE_SCALE = re.compile(rb"(?i)[\d.,]{1,8} ?(?:[kmbtlc]|[\xe0-\xef])")
_GROUP_ENDS = (
    re.compile(r"(?<=.)(?=(?:...)+$)"),
    re.compile(r"(?<=.)(?=(?:..)*...$)"),
)  # 1,234,567; 12,34,567
_NAMED_TIMES = {720: (" noon ", " midday "), 0: (" midnight ",)}
_MAX_ID_CHARS = 40


def phrase(some_words: Sequence[str]) -> Query:
    text = " ".join(some_words)
    return Query(text, (f" {text} ",), is_identifier=True) if text else matching("", lambda _: False)


def all_words(some_words: Sequence[str], confirms: Callable[[Source], bool] | None = None) -> Query:
    """A source with all of the words, in any order, that also passes `confirms`."""

    def has_all(source: Source) -> bool:
        return all(map(source.has_word, some_words)) and (confirms is None or confirms(source))

    return Query(" ".join(some_words), (f" {max(some_words, key=len)} ",), has_all, is_identifier=True)


def matching(text: str, confirms: Callable[[Source], object]) -> Query:
    """A test of whole sources, for a name or an id that has no fixed spelling."""
    return Query(text, confirms=lambda source: bool(confirms(source)), is_identifier=True)


def inflection(word: str) -> Query:
    """Any word with the same stem."""
    (stem,) = stems([word])
    return Query(word, (stem_start(stem),), lambda source: has_stem(source.words, stem), is_identifier=True)


def stem_start(stem: str) -> str:
    """What every word with this stem begins with, since a stem's last letter may stand for another."""
    return f" {stem[:-1] if len(stem) > 3 and stem[-1] in 'ie' else stem}"


def has_stem(spaced_words: bytes, stem: str) -> bool:
    seen = set()
    for at in places_of(spaced_words, stem_start(stem)):
        if (word := spaced_words[at + 1 : spaced_words.find(b" ", at + 1)]) not in seen:
            if stems([word.decode()]) == [stem]:
                return True
            seen.add(word)
    return False


def has_phrase(spaced_words: bytes, text: str) -> bool:
    return bool(stringzilla.contains(spaced_words, f" {text} ".encode()))


def places_of(spaced_words: bytes, text: str) -> Iterator[int]:
    needle, at = text.encode(), -1
    while (at := stringzilla.find(spaced_words, needle, at + 1)) >= 0:
        yield at


def identifier(text: str) -> Query:
    """An id with other punctuation: its first break may come after any of its characters."""
    bare = squash(text)
    if not 1 < len(bare) <= _MAX_ID_CHARS:
        return phrase(words(text))

    def confirms(source: Source) -> bool:
        if bare not in source.spaced.replace(" ", ""):
            return False
        end = r"(?!\d)" if bare.isdecimal() else " "
        return re.search(f" {' ?'.join(map(re.escape, bare))}{end}", source.spaced) is not None

    starts = (f" {bare[:cut]} {bare[cut]}" for cut in range(1, len(bare)))
    return Query(text, (f" {bare} ", *starts), confirms, is_identifier=True)


def id_ending(digits: str) -> Query:
    return Query(digits, digits=(f"{digits[-4:]} ",), is_identifier=True)


def email(address: str) -> Query:
    wanted = address.lower()

    def confirms(source: Source) -> bool:
        found = re.finditer(re.escape(wanted.encode()), source.raw.lower())
        around = (hits.window(source.raw, each.start(), len(wanted) + 4)[0] for each in found)
        return any(wanted in EMAIL.findall(text.lower()) for text in around)

    return phrase(words(address))._replace(confirms=confirms)


def number(size: float, slack: float, accepts: Callable[[Number, Source], bool] | None = None) -> Query:
    """A number whose size, whatever its sign, is within `slack` of this one, and that passes `accepts`."""
    slack = max(slack, size * 1e-15, 1e-10) * 1.0002
    low, high = max(size - slack, 0), size + slack

    def fits(found: Number, source: Source) -> bool:
        return low <= abs(found.value) <= high and (accepts is None or accepts(found, source))

    plain = _spellings(size, low, high)
    # Only a round number is told in thousands or millions.
    is_round = float(f"{size:.5g}") == size
    scales = (power for power in _SCALES if is_round and 1 <= size / 10**power < 10_000)
    scaled = tuple(f" {int(size / 10**power)} " for power in scales)
    plain_starts = tuple(needle.encode() for needle in plain)

    def confirms_at(source: Source, offset: int) -> bool:
        raw = source.raw
        is_likely = digits_of(raw[offset : offset + 48]).startswith(plain_starts) or _BEFORE_SCALE.match(
            raw, offset
        )
        return bool(is_likely) and any(fits(found, source) for found in hits.numbers_at(raw, offset))

    def is_spelled(source: Source) -> bool:
        values: list[float] = [*spelled_numbers(source.spaced)] if size > 20 else []
        found = [Number(value, 0) for value in values]
        for word in _words_for(size) if source.has_word(*_words_for(size)) else ():
            # Only a length of time keeps its unit: "two weeks" is 14 days.
            units = (UNITS.get(each) for each in re.findall(rf" {word} (\w+)", source.spaced)[:20])
            found += [
                Number(size, 0),
                *(Number(size, 0, each) for each in units if each and each.dimension == "time"),
            ]
        return any(fits(each, source) for each in found)

    return Query(
        repr(size), _spelled_starts(size), is_spelled, (*plain, *scaled), confirms_at, is_number=True
    )


@lru_cache(maxsize=512)
def _spellings(size: float, low: float, high: float) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_plain_spellings(size, low, high)))


def _plain_spellings(size: float, low: float, high: float) -> Iterator[str]:
    """How the digits of a number in a range begin, with a space for each separator."""
    power = math.floor(math.log10(high - low) + 0.01)
    step = 10.0**power
    leading = range(math.floor(low / step), math.floor(high / step) + 1)
    for digits in sorted(leading, key=lambda each: abs(each * step - size)):
        whole, fraction = divmod(digits, 10 ** max(-power, 0))
        written = f"{whole}{'?' * power}"
        decimals = f"{fraction:0{-power}d}".rstrip("0") if power < 0 else ""
        padded = [f"0{written}"] if len(written) == 1 else []
        for form in (written, *(ends.sub(" ", written) for ends in _GROUP_ENDS), *padded):
            yield f" {form} {decimals}".partition("?")[0]


@cache
def _words_by_value() -> dict[float, list[str]]:
    found: dict[float, list[str]] = {}
    for word, value in NUMBER_WORDS.items():
        found.setdefault(value, []).append(word)
    return found


def _words_for(size: float) -> list[str]:
    return _words_by_value().get(size, [])


def _spelled_starts(size: float) -> tuple[str, ...]:
    """The number as one word, or a word that it must have when it is spelled in several."""
    if size != int(size) or size >= 1e6:
        return ()
    largest = 1000 if size >= 1000 else 100 if size >= 100 else size // 10 * 10 if size > 20 else size
    return tuple(f" {word} " for word in dict.fromkeys([*_words_for(size), *_words_for(largest)]))


def day(wanted: Day) -> Query:
    """A day in any format. Where either side has no year, any year will do."""
    month = _month_pattern(wanted.month)

    def confirms_at(source: Source, offset: int) -> bool:
        if not month.search(source.raw, max(offset - 28, 0), offset + 24):
            return False
        return any(is_same_day(wanted, each) for each in hits.days_at(source.raw, offset))

    return Query(str(wanted), digits=_with_and_without_zero(wanted.day), confirms_at=confirms_at)


def is_same_day(one: Day, other: Day) -> bool:
    return one[1:] == other[1:] and (one.year == other.year or None in (one.year, other.year))


@cache
def _month_pattern(month: int) -> re.Pattern[bytes]:
    names = MONTH_NAMES[month - 1].split() if 1 <= month <= 12 else []
    starts = {re.escape(form[:3].encode()) for name in names for form in (name, name.title())}
    return re.compile(b"|".join([rb"(?<!\d)0?%d(?!\d)" % month, *sorted(starts)]), re.I)


def time(minutes: int) -> Query:
    """A time of day, given in minutes after midnight, on either clock."""
    hour, pattern = minutes // 60, _minute_pattern(minutes % 60)
    hours = (hour, hour % 12 or 12, hour or 24)

    def confirms_at(source: Source, offset: int) -> bool:
        return bool(pattern.match(source.raw, offset)) and minutes in hits.times_at(source.raw, offset)

    needles = tuple(dict.fromkeys(needle for each in hours for needle in _with_and_without_zero(each)))
    return Query(str(minutes), _NAMED_TIMES.get(minutes, ()), digits=needles, confirms_at=confirms_at)


@cache
def _minute_pattern(minute: int) -> re.Pattern[bytes]:
    return re.compile(rb"\d\d?(?:[:.h]0?%d(?!\d)|\s?[apuo\x80-\xff])" % minute, re.I)


def _with_and_without_zero(value: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys((f" {value:02} ", f" {value} ")))
