"""Whether a number follows from known ones.

Among enough numbers, some sum matches anything. So only small pools are searched, the likeliest first.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice, pairwise, permutations, product
from operator import mul, sub
from statistics import fmean

from spanscore.scorers.evidence.hits import unit_in
from spanscore.scorers.evidence.numbers import FRAGMENT, UNITS, Number
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.values import Value, find_values
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.value_support import number_is_known

_SHARES, _ROUND_RATES = frozenset(range(2, 13)), frozenset(range(5, 100, 5))
CALCULATION_CUE = re.compile(
    r"\b(?:total\w*|sum|together|combined|altogether|overall|in all|differ\w+|more|less|fewer|cheaper|extra"
    r"|additional|sav\w+|refund\w*|remain\w*|left|balance|owe\w*|charge\w*|average|mean|each|per"
    r"|both|net|increase\w*"
    r"|decrease\w*|higher|lower|up|down|plus|minus|comes? to|discount\w*|tax|vat|gst|tip|amount"
    r"|insgesamt|gesamt\w*|zusammen|summe)\b"
    r"|[=×]|合計|总共|一共|共计",
    re.I,
)
_PRICE_KEY = re.compile("price|cost|amount|fare|fee|total|rate|charge|balance", re.I)
_SMALL_POOL = 14
_MAX_NEARBY = 16
_MAX_SPEAKERS = 8
_MAX_FIGURES = 40
CONSTANTS = (2, 7, 12, 24, 30, 52, 60, 100, 365, 1000)
_MAX_CELLS = 40
# How many of a shorter period each has.
_PERIODS = {
    "week|woche": (5, 7),
    "month|monat": (12, 30),
    "year|annual|jahr": (12, 52, 365),
    "da(?:y|ily)": (24,),
}


def follows_from_nearby(target: Number, nearby: Sequence[float]) -> bool:
    """From the numbers said just before or after it: one operation on two, or a sum of several."""
    pool = list(nearby[-_MAX_NEARBY:])
    counts = {count for count in pool if count in range(2, 10)}
    multiples = (count * (one + other) for count in counts for one, other in pairwise(pool))
    with_a_fee = (count * one + other for count in counts for one, other in pairwise(pool) if len(pool) <= 4)
    return _any_close(target, chain(_pair_results(target, pool), _run_sums(pool), multiples, with_a_fee))


def follows_from_evidence(target: Number, nearby: Sequence[float], view: View) -> bool:
    """From the conversation's figures, a column of a recent result, or a small result as a whole."""
    nearby = list(nearby[-_MAX_NEARBY:])
    said = [each for each in _figures(view) if abs(each.value) != abs(target.value)]
    counts = {each.value for each in said if each.value in range(2, 10)}
    recent = said[:8]

    def follows(figures: list[Number]) -> bool:
        return _follows(target, nearby, [abs(each.value) for each in figures], counts, view)

    # Whether a figure was itself sound is asked only if the target could rest on it.
    if not follows(recent):
        return False
    sound = [each for each in recent if number_is_known(each, view)]
    return len(sound) == len(recent) or follows(sound)


def _figures(view: View) -> list[Number]:
    """The distinct numbers that the user and the models said lately, the newest first."""
    return view.once(_figures, lambda: _read_figures(view))


def _read_figures(view: View) -> list[Number]:
    found: dict[float, Number] = {}
    for source in view.latest(_MAX_SPEAKERS, "user", "model"):
        if len(found) < _MAX_FIGURES and source.entry.tool is None:
            for number in reversed(_said_in(source)):
                found.setdefault(abs(number.value), number)
    return list(found.values())[:_MAX_FIGURES]


def _said_in(source: Source) -> list[Number]:
    if source.origin == "user":
        return [number for number in source.numbers if number.value < 1e5] if len(source.raw) < 2000 else []
    values = find_values(source.excerpt[-2000:])
    return [each.readings[0] for each in values if each.kind == "number" and not is_long_digits(each)]


def is_long_digits(value: Value) -> bool:
    """Five or more bare digits are more often an id than an amount."""
    return value.text.isdecimal() and len(value.text) >= 5


def _follows(
    target: Number, nearby: list[float], recent: list[float], counts: set[float], view: View
) -> bool:
    if _any_close(target, _pair_results(target, [*recent, *nearby[-6:]])):
        return True
    is_money = target.unit is not None and target.unit.dimension == "money"
    columns = list(_columns(view, _PRICE_KEY)) if is_money else []
    columns = columns or list(_columns(view))
    totals = [sum(column) for column in columns if len(column) > 1]
    means = [sum(column) / len(column) for column in columns if len(column) > 1]
    counts = counts | {count for count in nearby if count in range(2, 10)} | {2}
    multiples = [amount * count for amount in [*totals, *recent, *nearby] for count in counts]
    if _any_close(target, [*totals, *means, *multiples]):
        return True
    if any(_any_close(target, _sums_and_gaps(column)) for column in columns if len(column) <= 6):
        return True
    if (pool := small_pool(view)) is not None:
        pool = [value for value in pool if value != abs(target.value)]
        triples = map(sum, combinations(pool[-8:], 3))
        return _any_close(target, chain(_pair_results(target, pool), triples, _stated_shares(pool, view)))
    return _is_exact_gap(
        target, [*nearby[-4:], *totals], sorted({value for column in columns for value in column})
    )


def small_pool(view: View) -> list[float] | None:
    """The numbers of recent evidence that one might calculate with, unless there are many."""
    return view.once(small_pool, lambda: _read_pool(view))


def _read_pool(view: View) -> list[float] | None:
    pool: set[float] = set()
    for source in view.latest(3, "tool", "user", "state"):
        for value in _quantities(source):
            pool.add(abs(value))
            if len(pool) > _SMALL_POOL:
                return None
    return sorted(pool)


def _quantities(source: Source) -> Iterator[float]:
    """Its numbers, less cents and the parts of dates and ids."""
    for path, column in source.columns.items():
        key = next((part for part in reversed(path) if isinstance(part, str)), "")
        yield from () if unit_in(key) in (FRAGMENT, UNITS["cent"]) else column
    for line in source.excerpt.split("\n"):
        yield from (value.readings[0].value for value in find_values(line) if value.kind == "number")


def is_column_total(target: Number, view: View) -> bool:
    """The sum over a short list, such as the legs of a trip, which a text need not call a total."""
    if target.unit is None:
        return False
    columns = _columns(view, _PRICE_KEY if target.unit.dimension == "money" else None)
    return _any_close(
        target, (sum(each) for each in chain(columns, _breakdowns(view)) if 2 <= len(each) <= 4)
    )


def _breakdowns(view: View) -> Iterator[list[float]]:
    """The values of each inner object that holds only numbers, such as an invoice's fees."""
    for source in view.latest(2, "tool"):
        fields = source.value if isinstance(source.value, dict) else {}
        for inner in islice(fields.values(), _MAX_CELLS):
            if isinstance(inner, dict) and all(type(each) in (int, float) for each in inner.values()):
                yield [each for each in inner.values() if abs(each) < 1e15]


def follows_from_tables(target: Number, view: View) -> bool:
    """A total, a mean, a share or a change that a small table gives. No word need call it that."""
    if len(f"{abs(target.value) / target.precision:.0f}") < 2:
        return False
    is_percent = target.unit is not None and target.unit.dimension == "ratio"
    columns = [column for column in _columns(view) if len(column) > 1]
    if sum(map(len, columns)) > _MAX_CELLS:
        columns = columns if len(columns) <= _MAX_FIGURES else []
        return not is_percent and _any_close(target, map(sum, columns))
    return _any_close(target, _shares(columns) if is_percent else _aggregates(columns))


def _aggregates(columns: list[list[float]]) -> Iterator[float]:
    for column in columns:
        yield from (sum(column), fmean(column), max(column) - min(column), column[-1] - column[0])
    for one, other in combinations(columns, 2):
        if len(one) == len(other):
            products = list(map(mul, one, other))
            yield from (*products, sum(products), sum(one) - sum(other), *map(sub, one, other))
            yield from (*_per_item(one, other), *_per_item(other, one))


def _per_item(totals: list[float], counts: list[float]) -> list[float]:
    """Each row's total over its count, where the second column could be counts."""
    pairs = list(zip(totals, counts, strict=True))
    are_counts = all(count % 1 == 0 and 1 <= count < total for total, count in pairs)
    return [total / count for total, count in pairs] if are_counts else []


def _shares(columns: list[list[float]]) -> Iterator[float]:
    pairs = [(part, sum(column)) for column in columns for part in column]
    pairs += [
        (new - old, old) for column in columns for old, new in (*pairwise(column), (column[0], column[-1]))
    ]
    for one, other in permutations(columns, 2):
        pairs += [*zip(one, other, strict=True), (sum(one), sum(other))] if len(one) == len(other) else []
    return (100 * part / whole for part, whole in pairs if whole)


def follows_from_a_quantity(target: Number, view: View) -> bool:
    """A quantity that the user just gave, or the last call ordered, times a figure of a small result."""
    said = (each.value for source in view.latest(1, "user") for each in source.numbers[:4])
    ordered = (
        each.value
        for source in view.latest(1, "model")
        if source.entry.tool
        for each in source.numbers[:8]
        if each.unit != FRAGMENT
    )
    quantities = [each for each in said if 1 < each < 1000] + [
        each for each in ordered if each in range(2, 10)
    ]
    return _any_close(target, (count * each for count in quantities for each in small_pool(view) or ()))


def follows_from_a_period(target: Number, around: str, nearby: Sequence[float], view: View) -> bool:
    """A rate for a longer or a shorter period, where the words around it name one."""
    lengths = {each for period, own in _PERIODS.items() if re.search(period, around, re.I) for each in own}
    if target.value in lengths and target.unit and target.unit.dimension == "time":
        return True
    rates = [*nearby[-4:], *(small_pool(view) or ())] if lengths else []
    if target.precision < 1 and target.unit and target.unit.dimension == "money":
        rates += [rate / 100 for rate in rates]  # A rate is often in cents.
    return _any_close(
        target, (each for rate in rates for n in lengths for each in (rate * n, rate / n) if each > 1)
    )


def _any_close(target: Number, candidates: Iterable[float]) -> bool:
    value, slack = abs(target.value), target.precision * 0.5001
    return any(abs(abs(candidate) - value) <= slack for candidate in candidates)


def _pair_results(target: Number, pool: Sequence[float]) -> Iterator[float]:
    is_percent = target.unit is not None and target.unit.dimension == "ratio"
    for one, other in combinations(pool, 2):
        small, large = sorted((one, other))
        yield large + small
        yield large - small
        if small <= 0:
            continue
        if is_percent:
            yield from (100 * small / large, 100 * (large - small) / large, 100 * (large - small) / small)
            continue
        yield large * small
        if small in _SHARES:
            yield large / small
        for rate, base in ((small, large), (large, small)):
            if target.precision < 1 and rate in _ROUND_RATES:
                yield from _with_percent(base, rate)


def _stated_shares(pool: Sequence[float], view: View) -> Iterator[float]:
    """Each amount with a percentage that the evidence states, or the user's "half", taken off or added."""
    sources = view.latest(3, "tool", "user", "state")
    sources = [*sources, *(each for each in view.latest(1, "instruction") if len(each.raw) < 2000)]
    rates = {each.value for source in sources for each in source.numbers if each.unit == UNITS["%"]}
    rates |= {50 for source in sources if source.origin == "user" and source.has_word("half")}
    for base, rate in product(pool, rates):
        yield from _with_percent(base, rate)


def _with_percent(base: float, rate: float) -> tuple[float, float, float]:
    """The share itself, and the base with it added and taken off."""
    return base * rate / 100, base * (1 + rate / 100), base * (1 - rate / 100)


def _run_sums(pool: Sequence[float]) -> Iterator[float]:
    """Sums of neighbours, and of every second or third number, as a list with several columns gives."""
    for stride in (1, 2, 3):
        for start in range(len(pool)):
            total = 0.0
            for count, value in enumerate(pool[start::stride]):
                total += value
                if count >= 2:
                    yield total


def _sums_and_gaps(column: Sequence[float]) -> Iterator[float]:
    for one, other in combinations(column, 2):
        yield from (one + other, one - other)


def _is_exact_gap(target: Number, anchors: Sequence[float], known: Sequence[float]) -> bool:
    """One known number plus or minus one just said. Only an amount with cents is rare enough."""
    if target.value == int(target.value):
        return False
    for anchor in anchors:
        for needed in (anchor + abs(target.value), abs(anchor - abs(target.value))):
            at = bisect_left(known, needed - 0.001)
            if at < len(known) and known[at] <= needed + 0.001:
                return True
    return False


def _columns(view: View, under: re.Pattern[str] | None = None) -> Iterator[list[float]]:
    """The values under one key in one list, for each recent result."""
    for source in view.latest(6, "tool"):
        yield from (
            column for path, column in source.columns.items() if under is None or under.search(str(path))
        )
