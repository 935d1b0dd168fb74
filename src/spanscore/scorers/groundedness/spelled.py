"""Values that are written as words: weekdays and counts."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterator, Sequence

from spanscore.score import Finding
from spanscore.scorers.evidence.dates import WEEKDAYS, as_date, find_dates
from spanscore.scorers.evidence.numbers import NUMBER_WORDS, Number
from spanscore.scorers.evidence.queries import is_same_day
from spanscore.scorers.evidence.values import Value
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.findings import by_rule
from spanscore.scorers.groundedness.time_support import today_in, weekday_is_known
from spanscore.scorers.groundedness.value_support import Support, number_is_known
from spanscore.scorers.text import fold, stems, tokens, words, wordset

_COUNTS = wordset(
    """two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty"""
)
_SPELLED = _COUNTS | WEEKDAYS.keys()
_WEEKDAY_BEFORE = re.compile(r"\b([^\W\d]{5,10})[,*( ]{1,4}(?:the |den |le )?$")
_WEEKDAY_AFTER = re.compile(
    r"\**(?:,? \(| (?:is|was|falls on|which is) an? |, (?:which is )?an? )\**([^\W\d]{5,10})\b"
)
_STAY = re.compile(
    rf"\b(\d\d?|{'|'.join(sorted(_COUNTS))})[ -](?:nights?|days?)\b(?! (?:a|per|off|of|left))", re.I
)
_UP_TO = re.compile(r",? (?:to|until|through|[–-]) (?:\w+day,? )?")
_PART_OF_MORE = re.compile(r"\b(?:of|first|last|next|top|other|these|those|\w+ty)[ -]$", re.I)


def spelled_values(claim: Claim, view: View) -> Iterator[tuple[Value, Support]]:
    """Such words are often loose talk, so only those are given on which the evidence has a clear say."""
    said = [] if _SPELLED.isdisjoint(words(claim.text)) else tokens(claim.text)
    for at, (word, start, end) in enumerate(said):
        kind, support = "date", None
        if word in WEEKDAYS and not any(find_dates(claim.text[max(start - 24, 0) : end + 24])):
            support = weekday_is_known(WEEKDAYS[word], view)
        elif word in _COUNTS and not _PART_OF_MORE.search(claim.text, max(start - 12, 0), start):
            counted = [token.word for token in said[at + 1 : at + 3]]
            kind, support = "number", _count_is_known(NUMBER_WORDS[word], counted, view)
        if support is not None:
            yield Value(kind, claim.text[start:end], claim.start + start, claim.start + end), support


def wrong_weekday(value: Value, claim: Claim, view: View) -> Iterator[Finding]:
    """A weekday beside a date that falls on another."""
    if value.kind != "date" or len(value.readings) != 1:
        return
    start, end = value.start - claim.start, value.end - claim.start
    named = _WEEKDAY_BEFORE.search(claim.text, max(start - 24, 0), start) or _WEEKDAY_AFTER.match(
        claim.text, end
    )
    if named is None or (weekday := WEEKDAYS.get(fold(named[1]))) is None:
        return
    (day,), today = value.readings, today_in(view)
    known = (each for source in view.latest(6, "tool", "user", "state") for each in source.days)
    years = {each.year for each in (day, *known) if each.year and is_same_day(each, day)}
    years = years or (
        {today.year + ((day.month, day.day) < (today.month, today.day)), today.year} if today else set()
    )
    dates = [found for year in years if (found := as_date(day, year))]
    if dates and all(each.weekday() != weekday for each in dates):
        actual = f"{dates[0]} is a {calendar.day_name[dates[0].weekday()]}"
        yield by_rule("date", named[1], claim.start + named.start(1), "is not that date's weekday", actual)


def wrong_span(values: Sequence[Value], claim: Claim) -> Iterator[Finding]:
    """A count of nights or days that the two dates beside it refute: "five nights, from 3 to 6 May"."""
    dates = [each for each in values if each.kind == "date" and len(each.readings) == 1]
    stays = list(_STAY.finditer(claim.text)) if len(dates) == 2 else []
    if len(stays) != 1 or not _UP_TO.fullmatch(
        claim.text, dates[0].end - claim.start, dates[1].start - claim.start
    ):
        return
    (stay,), (first, last) = stays, (as_date(min(each.readings), 2001) for each in dates)
    count = NUMBER_WORDS.get(stay[1].lower()) or int(stay[1])
    is_beside = (
        0 <= dates[0].start - claim.start - stay.end() < 20
        or 0 <= claim.start + stay.start() - dates[1].end < 12
    )
    # Both ends may count, and so may a leap day.
    if (
        first
        and last
        and is_beside
        and not 0 <= count - (days := (last - first).days) % 365 <= 1 + (days > 27)
    ):
        yield by_rule("number", stay[0], claim.start + stay.start(), "does not add up", None)


def _count_is_known(count: int, following: list[str], view: View) -> Support:
    """Decided only where a result has one field for what is counted."""
    sources = view.latest(2, "tool")
    stated = [value for stem in stems(following) for source in sources for value in source.counts_of(stem)]
    if len(stated) != 1 or any(source.sizes for source in sources) or following[0] in (*NUMBER_WORDS, "of"):
        return None
    return number_is_known(Number(count, 1), view)
