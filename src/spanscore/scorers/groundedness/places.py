"""Codes that stand for places: `ORD` for Chicago, `NV` for Nevada, `PE` for Peru."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files

import airportsdata

from spanscore.scorers.evidence import queries
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.lexicon import is_generic
from spanscore.scorers.text import spaced

_CODE = re.compile(rb"[A-Z](?<![^\Wn][A-Z])[A-Z]{1,2}\b")  # An "n" before it may be an escaped line break.
_CODES_WITHIN = 50_000
_REGION_COUNTRIES = ("US", "CA", "AU")


def is_coded_place(name: list[str], view: View) -> bool:
    """Whether the evidence has a code for this place."""
    phrase = f" {' '.join(name)} "
    sources = view.latest(8, "tool", "user", "state")
    codes = {code.decode() for source in sources for code in _CODE.findall(source.raw, 0, _CODES_WITHIN)}
    for code in sorted(codes):
        if len(code) == 2:
            if phrase in _countries().get(code, "") or (
                re.match(f" {code[0]}.*{code[1]}", phrase, re.I) and phrase in _regions()
            ):
                return True
        elif place := _airports().get(code):
            own = [word for word in name if not is_generic(word)]
            starts_with_city = len(name) > 2 and phrase.startswith(place.partition("|")[0])
            if phrase in place or starts_with_city or (own and all(f" {word} " in place for word in own)):
                return True
    return False


def code_is_known(code: str, view: View) -> bool:
    """Whether the evidence names what a short code stands for."""
    if view.has(queries.phrase([code.lower()])):
        return True
    if len(code) == 3 and (place := _airports().get(code.upper())):
        return any(view.has(queries.phrase(part.split())) for part in place.split("|")[:2])
    initials = re.compile(" " + r"\w+ (?:of |and )?".join(map(re.escape, code.lower())) + r"\w")
    return any(initials.search(source.spaced) for source in view.latest(4, "user", "tool"))


@cache
def _airports() -> dict[str, str]:
    """Each IATA code's city, metropolitan area, name, country and region, as phrases."""
    areas = {
        code: area["name"] for area in airportsdata.load_iata_macs().values() for code in area["airports"]
    }
    return {
        code: "|".join(
            map(spaced, (each["city"], areas.get(code, ""), each["name"], each["country"], each["subd"]))
        )
        for code, each in airportsdata.load("IATA").items()
    }


@cache
def _regions() -> frozenset[str]:
    parts = (place.split("|")[-2:] for place in _airports().values())
    return frozenset(region for country, region in parts if country.strip().upper() in _REGION_COUNTRIES)


@cache
def _countries() -> dict[str, str]:
    table = files("tzdata.zoneinfo").joinpath("iso3166.tab").read_text(encoding="utf-8")
    names = dict(line.split("\t") for line in table.splitlines() if line[:1].isupper())
    return {code: spaced(name) for code, name in (names | {"GB": "United Kingdom Great Britain"}).items()}
