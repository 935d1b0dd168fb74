"""Dates and times of day in text, absolute and relative.

General date parsers take milliseconds for each string, and this runs on every claim and around every hit.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import NamedTuple

from spanscore.scorers.text import fold

MONTH_NAMES = (
    "january jan januar janvier enero gennaio janeiro januari января",
    "february feb februar février febrero febbraio fevereiro februari февраля",
    "march mar märz mars marzo março maart марта",
    "april apr avril abril aprile апреля",
    "may mai mayo maggio maio mei мая",
    "june jun juni juin junio giugno junho июня",
    "july jul juli juillet julio luglio julho июля",
    "august aug août agosto augustus августа",
    "september sep sept septembre septiembre settembre setembro сентября",
    "october oct oktober octobre octubre ottobre outubro октября",
    "november nov novembre noviembre novembro ноября",
    "december dec dezember décembre diciembre dicembre dezembro декабря",
)
_WEEKDAY_NAMES = (
    "monday montag lundi lunes lunedì",
    "tuesday dienstag mardi martes martedì",
    "wednesday mittwoch mercredi miércoles mercoledì",
    "thursday donnerstag jeudi jueves giovedì",
    "friday freitag vendredi viernes venerdì",
    "saturday samstag samedi sábado sabato",
    "sunday sonntag dimanche domingo domenica",
)
MONTHS = {fold(name): number for number, names in enumerate(MONTH_NAMES, 1) for name in names.split()}
WEEKDAYS = {fold(name): number for number, names in enumerate(_WEEKDAY_NAMES) for name in names.split()}

_MONTH = rf"(?:{'|'.join(' '.join(MONTH_NAMES).split())})\b\.?"
_ORDINAL = r"(?:st|nd|rd|th|er|\.)?"
_DATE = re.compile(
    rf"""(?<![A-Za-z0-9])(?:
      (?P<y1>\d{{4}})(?:[-/.]|\s?[年년]\s?)(?P<m1>\d\d?)(?:[-/.]|\s?[月월]\s?)(?P<d1>\d\d?)(?!\d)[日일]?
    | (?P<m2>\d\d?)[月월]\s?(?P<d2>\d\d?)[日일号]
    | (?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<y3>\d{{4}}|(?<=/)\d\d)(?!\d)
    | (?P<d4>\d\d?){_ORDINAL}[\s-](?:of\s|de\s)?(?P<m4>{_MONTH})(?!\s\d\d?\b(?![:.]\d|\s?[ap]m))
        (?:,?[\s-](?:de\s)?(?P<y4>\d{{4}})(?!\d))?
    | (?=[a-z]{{3,9}}\.?\s\d)(?P<m5>{_MONTH})\s(?P<d5>\d\d?)(?:st|nd|rd|th)?(?![\w%]|[:.]\d)
        (?:\s?[-–]\s?\d\d?(?:st|nd|rd|th)?\b(?!:))?(?:,?\s(?P<y5>\d{{4}})(?!\d))?
    )""",
    re.I | re.X,
)
_TIME = re.compile(
    r"""(?<![\d:.$€£])(?<![A-SU-Z])(?=\d)(?:
      (?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::\d\d(?:\.\d+)?Z?)?(?!\d)|\.(?P<dotted>\d\d)(?=\s?(?:[ap]\.?m\b|uhr)))
        (?:\s?(?P<half>[ap])\.?m\b|\s?uhr\b)?
    | (?<!,)(?P<bare>\d\d?)(?:\s?(?P<bare_half>[ap])\.?m\b|\s?(?:uhr\b|o['’]clock)|h(?P<french>\d\d)\b
        |[時点點시](?![间間간])(?:\s?(?P<cjk>\d\d?)[分분]|(?P<thirty>半))?)
    )""",
    re.I | re.X,
)
_EPOCH = re.compile(rb"1(?<![\d.]1)\d{9}(?=(?:\d{3})?(?!\d))")
_TODAY = re.compile(r"\b(?:today|current[ _](?:date|time|day)|now|heute|hoy|aujourd'hui)\b|今[日天]", re.I)

_DAY_OFFSETS = {
    "day after tomorrow|ubermorgen|apres-demain|pasado manana|明後日|后天": 2,
    "day before yesterday|vorgestern": -2,
    "tomorrow|(?:next|following) day|day after|morgen|demain|manana|amanha|domani|завтра|明日|明天": 1,
    "yesterday|previous day|day before|gestern|ayer|ontem|ieri|вчера|昨日|昨天": -1,
    "today|tonight|this (?:evening|morning|afternoon)|heute|hoy|hoje": 0,
    "aujourd'hui|ce soir|oggi|сегодня|今日|今天|今晚": 0,
}
_NAMED_DAY = re.compile("|".join(f"((?<![a-z])(?:{names})(?![a-z]))" for names in _DAY_OFFSETS))
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "ten": 10}
_COUNTED_DAYS = re.compile(rf"\b(\d{{1,3}}|{'|'.join(_COUNTS)})[ -](day|night|week|tag|woche)")
_WEEKDAY = re.compile(rf"\b(?:{'|'.join(WEEKDAYS)})\b")
_VAGUE = re.compile(
    r"\b(?:next|last|past|this|coming|following|previous|end of(?: the)?|nachste\w*|letzte\w*)\s+(?:\w+\s+)?"
    r"(?:days|week|weekend|fortnight|month|quarter|year|woche|monat)|\b(?:\d+|a|few) (?:months?|years?)\b"
    r"|\b(?:christmas|easter|new year)\b|来週|下周|曜日|星期"
)


class Day(NamedTuple):
    year: int | None
    month: int
    day: int


class RelativeDates(NamedTuple):
    """What a text says about days without naming them."""

    offsets: set[int]
    weekdays: set[int]
    vague: bool

    def reach(self, anchor: date, target: date) -> bool:
        distance = (target - anchor).days
        return distance in self.offsets or (abs(distance) <= 14 and target.weekday() in self.weekdays)

    def __bool__(self) -> bool:
        return bool(self.offsets or self.weekdays or self.vague)


def find_dates(text: str) -> Iterator[tuple[int, int, set[Day]]]:
    """Each date's range and its readings: `03/04/2026` has two."""
    for match in _DATE.finditer(text):
        parts = {name[0]: part for name, part in match.groupdict().items() if part and name != "mark"}
        year = int(parts["y"]) if "y" in parts else None
        if year is not None and year < 100:
            year += 2000
        if "f" in parts:
            one, other = int(parts["f"]), int(parts["s"])
            readings = {Day(year, other, one)} | (set() if match["mark"] == "." else {Day(year, one, other)})
        else:
            month = parts["m"].rstrip(".")
            readings = {Day(year, int(month) if month.isdecimal() else MONTHS[fold(month)], int(parts["d"]))}
        # "On May 39" is a date, though a wrong one. "In May 39 orders came" has none.
        is_surely_a_date = match["m5"] and (year or text.endswith((" on ", "On "), 0, match.start()))
        if valid := {
            day for day in readings if is_surely_a_date or (1 <= day.month <= 12 and 1 <= day.day <= 31)
        }:
            yield match.start(), match.end(), valid


def find_times(text: str) -> Iterator[tuple[int, int, set[int]]]:
    """Each time's range and its readings in minutes after midnight: `7:30` may be morning or evening."""
    for match in _TIME.finditer(text):
        written = match["hour"] or match["bare"]
        hour = int(written)
        minute = int(match["minute"] or match["dotted"] or match["french"] or match["cjk"] or 0)
        minute += 30 if match["thirty"] else 0
        if hour > 24 or minute > 59:
            continue
        if half := match["half"] or match["bare_half"]:
            hours = {hour % 12 + (12 if half in "pP" else 0)}
        else:
            hours = {hour % 24} if written[0] == "0" or hour > 11 else {hour, hour + 12}
        yield match.start(), match.end(), {each * 60 + minute for each in hours}


def find_epochs(text: bytes) -> Iterator[datetime]:
    for match in _EPOCH.finditer(text):
        yield datetime.fromtimestamp(int(match[0]), UTC)


def stated_today(text: str) -> date | None:
    """The date in a phrase such as "Today is 2026-03-01"."""
    for cue in _TODAY.finditer(text):
        for start, _, readings in find_dates(text[cue.end() : cue.end() + 60]):
            if start <= 30 and len(readings) == 1 and (day := as_date(min(readings), None)):
                return day
    return None


def as_date(day: Day, default_year: int | None) -> date | None:
    with suppress(ValueError):
        return date(day.year or default_year or 0, day.month, day.day)
    return None


def relative_dates(text: str) -> RelativeDates:
    folded = fold(text)
    shifts = list(_DAY_OFFSETS.values())
    offsets = {shifts[(match.lastindex or 1) - 1] for match in _NAMED_DAY.finditer(folded)}
    for count, unit in _COUNTED_DAYS.findall(folded):
        days = (_COUNTS.get(count) or int(count)) * (7 if unit[0] == "w" else 1)
        offsets |= {sign * (days - inclusive) for sign in (1, -1) for inclusive in (0, 1)}
    weekdays = {WEEKDAYS[name] for name in _WEEKDAY.findall(folded)}
    return RelativeDates(offsets, weekdays, _VAGUE.search(folded) is not None)
