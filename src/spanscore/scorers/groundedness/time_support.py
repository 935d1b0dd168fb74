"""Whether the evidence holds a day or a time, or lets it be worked out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, datetime
from itertools import combinations

from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.dates import WEEKDAYS, Day, as_date, relative_dates, stated_today
from spanscore.scorers.evidence.numbers import NUMBER_WORDS, UNITS, Number
from spanscore.scorers.evidence.source import Query, Source
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.value_support import Support
from spanscore.scorers.text import wordset

_MANY_DAYS = wordset("daily weekday weekdays weekend weekends week everyday today tomorrow yesterday tonight")
_FEW_DAYS = 12
_SHIFTED = re.compile(r"\b(?:half|quarter|hours?|minutes?|later|earlier|before|after|zone|utc|gmt)\b", re.I)
_PERIOD = re.compile(
    rf"\b(\d{{1,3}}|{'|'.join(list(NUMBER_WORDS)[1:13])})[ -](day|week|month|year)"
    r'|(day|week|month|year)s\w*":(\d{1,3})\b',
    re.I,
)
_TWO_PARTS = re.compile(rb'(?:hours":|(?=\d+ ?h))(\d{1,3})(?:,"\w*minutes":| ?h[a-z]* ?)(\d\d?)\b')
_HOURS = re.compile(rb'"(\d\d?) ?- ?(\d\d?)h?"')  # A slot, such as "13-16".
_SPOKEN_TIME = re.compile(
    r"\b(?:half|quarter|halb|viertel|morning|afternoon|evening|tonight|lunch|dinner|earliest|first"
    r"|free|available"
    r"|hours?|minutes?|later|earlier|before|after|time ?zone|utc|gmt)\b",
    re.I,
)


def day_is_known(readings: set[Day], view: View) -> Support:
    if any(view.has(queries.day(day)) for day in sorted(readings, key=str)):
        return True
    compact = (f"{day.year}{day.month:02}{day.day:02}" for day in readings if day.year)
    if any(view.has(Query(each, digits=(f" {each}",))) for each in sorted(compact)):
        return True
    for moment in _epochs(view):
        if any(queries.is_same_day(day, Day(moment.year, moment.month, moment.day)) for day in readings):
            return True
    relative = _follows_from_relative_date(readings, view)
    return relative or _is_a_period_away(readings, view) or relative


def _is_a_period_away(readings: set[Day], view: View) -> bool:
    """Whether the day lies a stated number of days, weeks, months or years from one of a few known days."""
    sources = [*view.latest(3, "tool", "user"), *view.latest(1, "instruction", "state")]
    year = (today_in(view) or date(2000, 1, 1)).year
    starts = {start for source in sources for day in source.days if (start := as_date(day, year))}
    periods = [pair for source in sources for pair in _periods(source)]
    for start in starts if len(starts) * len(periods) <= _FEW_DAYS**2 / 2 else ():
        for target in filter(None, (as_date(day, start.year) for day in readings)):
            days = abs((target - start).days)
            months = abs(12 * (target.year - start.year) + target.month - start.month)
            spans = {"day": days, "week": days / 7}
            spans |= {"month": months, "year": months / 12} if target.day == start.day else {}
            last_day = {"day": days + 1, "week": (days + 1) / 7} if target > start and days > 5 else {}
            if any(count in (spans.get(unit), last_day.get(unit)) for count, unit in periods):
                return True
    return False


def _periods(source: Source) -> Iterator[tuple[int, str]]:
    for match in _PERIOD.finditer(source.raw[:20_000].decode(errors="ignore")):
        count = (match[1] or match[4]).lower()
        yield NUMBER_WORDS.get(count) or int(count), (match[2] or match[3]).lower()


def _epochs(view: View) -> Iterator[datetime]:
    return (moment for source in view.latest(8, "tool", "state") for moment in source.epochs)


def _follows_from_relative_date(readings: set[Day], view: View) -> Support:
    asked = view.latest(6, "user")
    spoken = relative_dates("\n".join(source.excerpt[:4000] for source in [*asked, *view.latest(1, "tool")]))
    today = today_in(view)
    named = [as_date(day, today.year if today else 2000) for source in asked for day in source.days]
    for anchor in filter(None, [today, *named]):
        targets = filter(None, (as_date(day, anchor.year) for day in readings))
        if any(target == today or spoken.reach(anchor, target) for target in targets):
            return True
    # "The 14th", after the month was named elsewhere.
    if any(
        source.has_word(*(f"{day.day}{end}" for end in ("st", "nd", "rd", "th")))
        for day in readings
        for source in (*asked, *view.latest(2, "tool"))
    ):
        return None
    lately = relative_dates("\n".join(source.excerpt[:4000] for source in asked[:3]))
    # "The day after" may count from a day in a result.
    listed = [as_date(day, None) for source in view.latest(3, "tool") for day in source.days]
    for anchor in filter(None, listed if lately.offsets and len(listed) <= _FEW_DAYS else ()):
        if any((target := as_date(day, anchor.year)) and lately.reach(anchor, target) for day in readings):
            return None
    return None if lately.vague or (lately and today is None) else False


def _around_today(source: Source) -> str:
    return source.value[:20_000] if isinstance(source.value, str) else source.excerpt


def today_in(view: View) -> date | None:
    for source in view.latest(2, "instruction", "state", "user", "tool"):
        pairs = source.value.items() if isinstance(source.value, dict) else ()
        labelled = " ".join(
            f"{key.replace('_', ' ')} {value}" for key, value in pairs if isinstance(value, str)
        )
        if today := stated_today(labelled[:2000] or _around_today(source)):
            return today
    return None


def time_is_known(readings: set[int], view: View) -> Support:
    if any(view.has(queries.time(minutes)) for minutes in sorted(readings)):
        return True
    if any(moment.hour * 60 + moment.minute in readings for moment in _epochs(view)):
        return True
    if any(
        not readings.isdisjoint(source.times) for source in view.latest(4, "tool", "state", "instruction")
    ):
        return True
    spans = (
        each for source in view.latest(4, "tool", "state") for each in _HOURS.findall(source.raw[:20_000])
    )
    if any(
        60 * int(hour) in readings for span in spans if int(span[0]) < int(span[1]) <= 24 for hour in span
    ):
        return True
    asked = view.latest(4, "user")
    said = {number.value for source in asked for number in source.numbers}
    if any(minutes % 60 == 0 and (minutes // 60 % 12 or 12) in said for minutes in readings):
        return True
    recent = view.latest(2, "tool", "user")
    lengths = {
        round(number.value * number.unit.factor / 60)
        for source in recent
        for number in source.numbers
        if number.unit and number.unit.dimension == "time"
    }
    lengths |= {60 for source in recent if source.origin == "user" and source.has_word("hour")}
    starts = {
        (minutes + sign * length) % 1440 for minutes in readings for length in lengths for sign in (1, -1)
    }
    earlier = view.latest(4, "tool", "user")
    if any(view.has(queries.time(start), earlier) or start in _whole_hours(said) for start in sorted(starts)):
        return True
    lead_times = {
        each.value
        for source in view.latest(1, "instruction")
        if len(source.raw) < 2000
        for each in source.numbers
        if each.unit == UNITS["min"]
    }
    if any(
        view.has(queries.time(int(one + lead)), recent)
        for one in readings
        for lead in lead_times
        if one + lead < 1440
    ):
        return True  # "Arrive 45 minutes early."
    if any(source.times for source in view.latest(1, "tool")) and not _SHIFTED.search(
        " ".join(each.excerpt for each in asked[:1])
    ):
        return False
    return None if any(_SPOKEN_TIME.search(source.excerpt) for source in asked[:1]) else False


def _whole_hours(said: set[float]) -> set[float]:
    """The times that a bare "at 2" may mean."""
    return {60 * (hour % 12 + half) for hour in said if hour in range(1, 13) for half in (0, 12)}


def is_in_another_zone(readings: set[int], view: View) -> bool:
    """Whether a recent time differs from this one by whole or half hours."""
    known = {time % 30 for source in view.latest(2, "tool", "user") for time in source.times}
    return any(minutes % 30 in known for minutes in readings)


def weekday_is_known(weekday: int, view: View) -> Support:
    """False only where the evidence speaks of one other day, and of no span of days."""
    names = [name for name, number in WEEKDAYS.items() if number == weekday]
    if view.has(Query(names[0], tuple(f" {name} " for name in (*names, names[0][:3], names[0] + "s")))):
        return True
    sources = view.latest(4, "tool", "user", "state")
    days = [as_date(day, None) for source in sources for day in source.days]
    shown = {day.weekday() for day in days if day}
    shown |= {number for name, number in WEEKDAYS.items() for source in sources if source.has_word(name)}
    if weekday in shown:
        return True
    is_vague = None in days or any(source.has_word(*_MANY_DAYS) for source in sources)
    return False if len(shown) == 1 and not is_vague else None


def is_span_of_days(number: Number, view: View) -> bool:
    """Whether a count of days is that between today and a known day, or between two of a few known days."""
    if number.unit is None or number.unit.name != "day":
        return False
    today = today_in(view)
    named = (day for source in view.latest(3, "tool", "user") for day in source.days)
    days = set(filter(None, (as_date(day, today.year if today else 2000) for day in named)))
    pairs = [(today, day) for day in days] if today else []
    pairs += combinations(days, 2) if len(days) <= _FEW_DAYS else ()
    return any(
        0 <= number.value - abs((one - other).days) <= (today not in (one, other)) for one, other in pairs
    )


def is_an_age(number: Number, around: str, view: View) -> bool:
    """Whether a number of years is that between two of a few known days."""
    if not re.search(r"\b(?:aged?|years?)\b", around):
        return False
    named = {as_date(day, None) for source in view.latest(2, "tool", "user") for day in source.days}
    days = sorted(filter(None, named | {today_in(view)}))
    ages = ((later - earlier).days // 365.25 for earlier, later in combinations(days, 2))
    return len(days) <= _FEW_DAYS / 2 and number.value in ages


def is_span_of_time(number: Number, view: View) -> bool:
    """Whether a duration is that between two of a few known times of day."""
    if number.unit is None or number.unit.name not in ("min", "h"):
        return False
    times = sorted({time for source in view.latest(3, "tool", "user") for time in source.times})
    minutes, slack = (each * number.unit.factor / 60 for each in (number.value, number.precision / 2))
    gaps = [later - earlier for earlier, later in combinations(times, 2)] if len(times) <= _FEW_DAYS else []
    return any(abs(minutes - each) <= min(slack, 3) for gap in gaps for each in (gap, 1440 - gap))


def is_hours_and_minutes(number: Number, view: View) -> bool:
    """Whether a duration such as 9.5 hours or 570 minutes is one that a result gives in two parts."""
    if number.unit is None or number.unit.name not in ("min", "h"):
        return False
    minutes, slack = (each * number.unit.factor / 60 for each in (number.value, number.precision / 2))
    found = (each for source in view.latest(3, "tool") for each in _TWO_PARTS.findall(source.raw[:20_000]))
    return any(abs(60 * int(hours) + int(rest) - minutes) <= slack for hours, rest in found)
