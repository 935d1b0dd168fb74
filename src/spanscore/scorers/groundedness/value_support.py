"""Whether the evidence holds a value, in any of its forms."""

from __future__ import annotations

import re
from collections.abc import Iterator

from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.hits import UNSTATED
from spanscore.scorers.evidence.numbers import FRAGMENT, UNITS, Number, conversions
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.view import View
from spanscore.scorers.text import squash, words

# True or False, and None where code cannot tell.
Support = bool | None

_URL_FRAME = re.compile(r"^(?:https?://)?(?:www\.)?|/$", re.I)
_PREFIXED_DIGITS = re.compile(r"[a-z]{0,12}(\d{4,})")
_SHORT_HASH = re.compile("[0-9a-f]{7,16}")
_FEW_NUMBERS = 30


def email_is_known(email: str, view: View) -> bool:
    spoken = queries.phrase(words(email.replace(".", " dot ").replace("@", " at ")))
    return view.has(queries.email(email)) or any(source.origin == "user" for source in view.find(spoken))


def url_is_known(url: str, view: View) -> bool:
    return view.has(queries.phrase(words(_URL_FRAME.sub("", url))))


def with_id(text: str, view: View) -> Iterator[Source]:
    yield from view.find(queries.phrase(words(text)))
    yield from view.find(queries.identifier(text))


def id_is_known(text: str, view: View) -> bool:
    if any(with_id(text, view)):
        return True
    # A user gives "9502127" for "#W9502127", drops leading zeros, or leaves out a country code.
    bare = squash(text)
    if digits := _PREFIXED_DIGITS.fullmatch(bare):
        forms = {digits[1], digits[1].lstrip("0")}
        if text.startswith("+"):
            forms |= {trunk + bare[cut:] for cut in (1, 2, 3) for trunk in ("", "0")}
            holders = (source for form in forms for source in with_id(form, view))
            return any(
                source.origin == "user" or not re.search(rb'["\s]\+\d', source.raw) for source in holders
            )
        if any(source.origin == "user" for form in forms for source in with_id(form, view)):
            return True
    # A version after its "v", or the start of a hash.
    if text[:1].isdigit() and view.has(queries.identifier(f"v{text}")):
        return True
    longer = queries.phrase([text])._replace(
        words=(f" {text}",), confirms=lambda source: bool(re.search(f" {text}[0-9a-f]{{8}}", source.spaced))
    )
    return _SHORT_HASH.fullmatch(text) is not None and view.has(longer)


def ends_a_known_id(digits: str, view: View) -> bool:
    return view.has(queries.id_ending(digits))


def number_is_known(number: Number, view: View, *, hedged: bool = False) -> bool:
    """`hedged` is for "about 1,200", where trailing zeros are rounding too."""
    return view.once((number_is_known, number, hedged), lambda: _number_is_known(number, view, hedged))


def _number_is_known(number: Number, view: View, hedged: bool) -> bool:
    size = abs(number.value)
    if view.has(queries.number(size, number.precision / 2, lambda *found: _units_agree(number, *found))):
        return True
    recent = view.latest(4, "tool", "user", "state")
    if number.precision == 1 and size >= 100 and view.has(queries.number(size + 0.5, 0.49), recent):
        return True  # The decimals were cut off.
    if hedged:
        digits = f"{size / number.precision:.0f}"
        step = number.precision * 10 ** (len(digits) - len(digits.rstrip("0")))
        if view.has(queries.number(size, min(step, 0.1 * size)), recent):
            return True
    return _is_converted(number, view, recent)


def amount_is_known(number: Number, view: View) -> bool:
    """As `number_is_known`, but the digits of an id or a date will not do."""
    return view.has(
        queries.number(abs(number.value), number.precision / 2, lambda found, _: found.unit != FRAGMENT)
    )


def _units_agree(said: Number, found: Number, source: Source) -> bool:
    """False when the source has the number in another unit of the same kind: 5 km is not 5 miles."""
    if said.unit is None or source.origin == "schema":
        return said.unit in (None, found.unit)
    if found.unit and found.unit.name == UNSTATED:
        return True
    if said.unit.dimension == "money" and not found.precision and found.unit not in (FRAGMENT, UNITS["cent"]):
        return said.unit in source.currencies or not source.currencies or said.unit.name == "cent"
    return found.unit in (None, said.unit) or (
        found.unit is not None and found.unit.dimension not in (said.unit.dimension, FRAGMENT.dimension)
    )


def has_other_sign(number: Number, view: View) -> bool:
    """Only a temperature's sign is checked. An amount of -120 may rightly be told as "you owe $120"."""
    if number.unit is None or number.unit.dimension != "temperature" or not number.value:
        return False

    def is_there(*, opposite: bool) -> bool:
        def accepts(found: Number, _: Source) -> bool:
            is_opposite = found.value * number.value < 0 and not found.precision
            return found.unit != FRAGMENT and is_opposite == opposite

        query = queries.number(abs(number.value), number.precision / 2, accepts)
        return view.has(query, view.latest(4, "tool", "user"))

    return is_there(opposite=True) and not is_there(opposite=False)


def _is_converted(number: Number, view: View, recent: list[Source]) -> bool:
    if number.unit is None:
        return False
    size = abs(number.value)
    if number.unit.dimension == "ratio":
        share = queries.number(size / 100, number.precision / 200, lambda found, _: 0 < found.value < 1)
        return view.has(share, recent)
    if number.unit.dimension == "money":
        cents = queries.number(round(size * 100), 0.5, lambda found, _: found.unit == UNITS["cent"])
        return view.has(cents, recent)
    # Among few numbers, a bare one may be in any of the usual units of weather data.
    is_weather = number.unit.dimension in ("temperature", "speed")
    allows_bare = is_weather and sum(source.number_count for source in recent) <= _FEW_NUMBERS
    # Three digits in a row are seldom chance, so a bare 1798054 will do for 1,798 km.
    is_telling = size >= 100 * number.precision and number.unit.name in ("km", "m", "kg", "l", "s")
    return any(
        _is_in_unit(
            Number(value, slack, unit),
            allows_bare or (is_telling and number.unit.factor / unit.factor in (100, 1000)),
            view,
            recent,
        )
        for unit, value, slack in conversions(number)
    )


def _is_in_unit(wanted: Number, allows_bare: bool, view: View, recent: list[Source]) -> bool:
    def accepts(found: Number, _: Source) -> bool:
        has_unit = found.unit == wanted.unit or (allows_bare and found.unit is None)
        if found.unit and wanted.unit and found.unit == (UNSTATED, wanted.unit.dimension, 1, 0):
            has_unit = wanted.unit.name in ("ms", "s", "min", "m")
        return has_unit and abs(found.value - wanted.value) <= wanted.precision

    return view.has(queries.number(abs(wanted.value), wanted.precision, accepts), recent)
