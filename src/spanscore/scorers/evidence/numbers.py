"""Numbers in text: their readings, precision and units."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from spanscore.scorers.text import fold


class Unit(NamedTuple):
    """`value * factor + shift` is the amount in the dimension's base unit."""

    name: str
    dimension: str
    factor: float = 1.0
    shift: float = 0.0


_UNIT_NAMES = {
    Unit("usd", "money"): "$ us$ usd dollar dollars",
    Unit("eur", "money"): "€ eur euro euros",
    Unit("gbp", "money"): "£ gbp",
    Unit("yen", "money"): "¥ jpy yen 円 元 cny",
    Unit("inr", "money"): "₹ inr rupees",
    Unit("chf", "money"): "chf",
    Unit("cent", "money"): "cent cents",
    Unit("percent", "ratio"): "% percent pct prozent",
    Unit("km", "length", 1000): "km kilometer kilometers kilometre kilometres",
    Unit("m", "length"): "m meter meters metre metres",
    Unit("cm", "length", 0.01): "cm centimeters centimetres",
    Unit("mm", "length", 0.001): "mm millimeters millimetres",
    Unit("mile", "length", 1609.344): "mi mile miles",
    Unit("foot", "length", 0.3048): "ft foot feet",
    Unit("inch", "length", 0.0254): "inch inches",
    Unit("kg", "mass", 1000): "kg kilo kilos kilogram kilograms",
    Unit("g", "mass"): "g gram grams",
    Unit("mg", "mass", 0.001): "mg milligrams",
    Unit("lb", "mass", 453.59237): "lb lbs",
    Unit("oz", "mass", 28.349523): "oz ounce ounces",
    Unit("l", "volume"): "l liter liters litre litres",
    Unit("ml", "volume", 0.001): "ml",
    Unit("gallon", "volume", 3.785412): "gallon gallons",
    Unit("ms", "time", 0.001): "ms milliseconds",
    Unit("s", "time"): "s sec secs second seconds sekunden 초 秒",
    Unit("min", "time", 60): "min mins minute minutes minuten 분 分钟 分",
    Unit("h", "time", 3600): "h hr hrs hour hours stunde stunden 시간 時間 小时",
    Unit("day", "time", 86400): "day days night nights tage tagen",
    Unit("week", "time", 604800): "week weeks wochen",
    Unit("c", "temperature"): "°c celsius",
    Unit("f", "temperature", 5 / 9, -160 / 9): "°f fahrenheit",
    Unit("k", "temperature", 1, -273.15): "kelvin",
    Unit("m/s", "speed"): "m/s mps",
    Unit("km/h", "speed", 1 / 3.6): "km/h kph kmh",
    Unit("mph", "speed", 0.44704): "mph",
    Unit("byte", "data"): "byte bytes",
    Unit("kb", "data", 1e3): "kb",
    Unit("mb", "data", 1e6): "mb",
    Unit("gb", "data", 1e9): "gb",
    Unit("tb", "data", 1e12): "tb",
    Unit("kib", "data", 2**10): "kib",
    Unit("mib", "data", 2**20): "mib",
    Unit("gib", "data", 2**30): "gib",
    Unit("tib", "data", 2**40): "tib",
}
# The digits of a date, a time or an id. They may be quoted, but they are no amount of anything.
FRAGMENT = Unit("fragment", "none")
UNITS = {fold(name): unit for unit, names in _UNIT_NAMES.items() for name in names.split()}
_SCALES = {
    **dict.fromkeys(("k", "thousand", "tausend", "千", "천"), 1e3),
    **dict.fromkeys(("lakh", "lakhs", "लाख"), 1e5),
    **dict.fromkeys(("crore", "crores"), 1e7),
    **dict.fromkeys(("万", "萬", "만"), 1e4),
    **dict.fromkeys(("million", "millions", "millionen", "mio", "mn"), 1e6),
    **dict.fromkeys(("億", "亿"), 1e8),
    **dict.fromkeys(("billion", "billions", "milliarden", "bn"), 1e9),
    "trillion": 1e12,
}
_PLACE_SIGNS = "千천万萬만億亿"
_ARABIC_MARKS = str.maketrans("٬٫", ",.")
_WORD_LISTS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen twenty",
    "- first second third fourth fifth sixth seventh eighth ninth tenth",
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "- un deux trois quatre cinq - sept huit neuf dix",
    "- uno dos tres cuatro cinco seis siete ocho nueve diez",
    "〇 一 二 三 四 五 六 七 八 九 十",
)
NUMBER_WORDS = {
    **{
        fold(word): n
        for names in _WORD_LISTS
        for n, word in enumerate(names.split())
        if word not in ("-", "null")
    },
    **{
        word: 10 * n
        for n, word in enumerate(
            ["thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety", "hundred"], 3
        )
    },
    **{"couple": 2, "pair": 2, "both": 2, "twice": 2, "两": 2, "dozen": 12, "thousand": 1000},
}
_ASCII_WORDS = "|".join(filter(str.isascii, NUMBER_WORDS))
_SPELLED = re.compile(rf"\b(?:(?:{_ASCII_WORDS})(?:[ -](?:and )?|\b)){{2,6}}")


def _any_of(names: Iterable[str]) -> str:
    """A pattern for the longest name that fits. Grouped by first letter, it rules most out at once."""
    ordered = sorted(names, key=lambda name: (name[0], -len(name), name))
    return "|".join(
        f"{re.escape(first)}(?:{'|'.join(re.escape(name[1:]) for name in alike)})"
        for first, alike in groupby(ordered, lambda name: name[0])
    )


_NUMBER = re.compile(
    rf"""(?=[-−$€£¥₹\duegc])  # For speed: all that a sign, a currency or the digits can begin with.
    (?P<sign>(?<![\w)%.°])[-−](?=[$€£]?\d))?(?:(?P<currency>[$€£¥₹]|\b(?:usd|eur|gbp|chf)\b)\s?)?
    (?<![A-Za-z\d_])(?P<digits>
        \d{{1,3}}(?P<group>[,.'’\u00a0\u202f ])\d{{3}}(?:(?P=group)\d{{3}}){{0,5}}
        (?:(?!(?P=group))[.,]\d{{1,9}})?(?!\d)
      | \d{{1,2}}(?:,\d\d){{1,4}},\d{{3}}(?:\.\d{{1,9}})?(?!\d)
      | \d{{1,18}}(?:\.\d{{1,18}}|,\d\d?(?![\d,]))?(?!\d))
    (?:(?:st|nd|rd|th)\b
      |(?:\s?(?P<scale>{_any_of(_SCALES)}|(?<=\d)(?-i:[MB]))(?![a-z]))?
       (?:[\s-]?(?:degrees\s)?(?P<unit>{_any_of(UNITS.keys() - {"s"})}|(?<=\s)s)(?![a-z\d]))?)""",
    re.I | re.X,
)


class Number(NamedTuple):
    """One reading of a written number. `precision` is the size of its last written digit."""

    value: float
    precision: float
    unit: Unit | None = None


def find_numbers(text: str) -> Iterator[tuple[int, int, list[Number]]]:
    """Each number's range and its readings, the likeliest first: `1.234` has two."""
    held: tuple[int, int, list[Number]] | None = None
    for start, end, readings in _written_numbers(text if text.isascii() else text.translate(_ARABIC_MARKS)):
        if held and text[held[1] - 1] in _PLACE_SIGNS and text[held[1] : start] in ("", " "):
            # 1万2800 is one number.
            high, low = held[2][0], readings[0]
            if low.value < high.precision:
                held = held[0], end, [Number(high.value + low.value, low.precision, low.unit or high.unit)]
                continue
        if held:
            yield held
        held = start, end, readings
    if held:
        yield held


def _written_numbers(text: str) -> Iterator[tuple[int, int, list[Number]]]:
    for match in _NUMBER.finditer(text):
        written = fold(match["scale"] or "")
        scale = _SCALES.get(written) or {"m": 1e6, "b": 1e9}.get(written, 1.0)
        unit = UNITS.get(fold(match["currency"] or match["unit"] or ""))
        if match["currency"] and fold(match["unit"] or "") == "m":
            scale = 1e6
        sign = -1 if match["sign"] else 1
        readings = [
            Number(round(sign * float(digits) * scale, 9), scale / 10 ** len(digits.partition(".")[2]), unit)
            for digits in _readings(match["digits"], match["group"])
        ]
        yield match.start(), match.end(), readings


def _readings(digits: str, group: str | None) -> list[str]:
    if group is None:
        return [digits.replace(",", "" if digits.count(",") > 1 else ".")]
    grouped = digits.replace(group, "").replace(",", ".")
    if len(digits) - len(grouped) > 1 or "." in grouped:
        return [grouped]
    if group == " ":
        return [grouped, *digits.split()]
    if group not in ".,":
        return [grouped]
    decimal = digits.replace(",", ".")
    if digits.startswith("0"):
        return [decimal]
    return [decimal, grouped] if group == "." else [grouped, decimal]


def spelled_numbers(folded: str) -> Iterator[int]:
    """Numbers written as several English words, such as "two hundred and fifty"."""
    for match in _SPELLED.finditer(folded):
        total = part = 0
        for number in (NUMBER_WORDS[word] for word in re.findall("[a-z]+", match[0]) if word in NUMBER_WORDS):
            if number == 1000:
                total, part = total + (part or 1) * 1000, 0
            else:
                part = (part or 1) * 100 if number == 100 else part + number
        yield total + part


def conversions(number: Number) -> Iterator[tuple[Unit, float, float]]:
    """The same amount in each other unit of its dimension, with the rounding that the writing allows."""
    unit = number.unit
    if unit is None or unit.dimension in ("money", "ratio"):
        return
    base = number.value * unit.factor + unit.shift
    for other in _UNIT_NAMES:
        if other.dimension == unit.dimension and other != unit:
            value = (base - other.shift) / other.factor
            # Data sizes come in steps of 1000 and of 1024.
            slack = 0.075 * abs(value) if unit.dimension == "data" else 0.0
            yield other, value, max(number.precision * 0.55 * unit.factor / other.factor, slack)
