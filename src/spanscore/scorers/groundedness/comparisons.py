"""Claims that a table's numbers decide: a superlative, a comparison or a trend."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from spanscore.score import Finding
from spanscore.scorers.evidence.numbers import NUMBER_WORDS, find_numbers
from spanscore.scorers.evidence.records import Record
from spanscore.scorers.evidence.values import find_values
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.findings import CONTRADICTED, by_rule
from spanscore.scorers.groundedness.negation import NEGATIONS, TREND
from spanscore.scorers.groundedness.rows import Clause, Rows, title_of
from spanscore.scorers.groundedness.situation import Situation, content_stems
from spanscore.scorers.text import key_words, spaced, stems, words, wordset

# Each adjective's root, whether it means more or less, and the keys that it is about. 0 may be either.
_DURATION = "duration|min|hour|day|time|sec|_ms|latency"
_ADJECTIVES = {
    **dict.fromkeys(("high", "great", "larg", "bigg", "busi", "strong"), (1, "")),
    **dict.fromkeys(("low", "small", "few", "quiet", "weak"), (-1, "")),
    **dict.fromkeys(("old", "young", "new"), (0, "")),
    **dict.fromkeys(("fast", "quick"), (-1, _DURATION)),
    "slow": (1, _DURATION),
    "cheap": (-1, "price|cost|fee|fare|rate|rent|month|premium|usd|eur|gbp|total|amount|quote"),
    "long": (1, "duration|length|min|hour|day|time|km|mile|distance"),
    "short": (-1, "duration|length|min|hour|day|time|km|mile|distance"),
    **dict.fromkeys(("clos", "near"), (-1, "distance|km|mile|meter|metre")),
    **dict.fromkeys(("warm", "hott"), (1, "temp|high")),
    **dict.fromkeys(("cold", "cool"), (-1, "temp|low")),
    "heavi": (1, "weight|kg|mass"),
    "light": (-1, "weight|kg|mass"),
}
_ROOTS = "|".join(_ADJECTIVES)
_SUPERLATIVE = re.compile(
    rf"\b(?:({_ROOTS})est|(?<!at )(most|least)(?! (?:of|recent|likely))|(best|worst|leads|top))\b"
    r"(?! (?:jump|increase|rise|gain|growth|drop|fall|decline|change|\d))",
    re.I,
)
_FIRST_OR_LAST = re.compile(
    r"\b(?:(oldest|earliest|soonest|first to)|newest|latest|youngest|most recent|last to)\b", re.I
)
_SORTABLE_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")
_COMPARATIVE = re.compile(rf"\b(?:({_ROOTS})er|(more|less))\b(?=.{{0,60}}\bthan\b)", re.I)
_FROM_TO = re.compile(r"\bfrom (?P<old>\W{0,3}\d[^;]{0,40}?) to (?P<new>\W{0,3}\d[^;]{0,20})")
_AGAINST = re.compile(
    r"\b(?:at|to) (?P<new>\W{0,3}\d[^;]{0,16}?) (?:against|from) (?P<old>\W{0,3}\d[^;]{0,20})"
)
_ORDER = re.compile(
    r"\b(?:(?:is|was|are|were) (?:well |just |still )?(?:(?P<up>above|over|(?:higher|more) than)"
    r"|below|under|(?:lower|less) than))\b"
)
_PERIOD_KEY = re.compile("date|day|week|month|quarter|year|period|time", re.I)
_NARROWING = NEGATIONS | wordset(
    "second third next among other remaining if after behind except apart two three"
)
_INVERTING = wordset("affordable efficient economical value reliable suitable important")


def wrong_comparisons(claims: Sequence[Claim], rows: Rows, situation: Situation) -> Iterator[Finding]:
    if len(rows.table.rows) < 2:
        return
    own_words = {word for row in rows.table.rows for word in title_of(row).split()}
    own_words |= {word for word, count in NUMBER_WORDS.items() if count == len(rows.table.rows)} - {
        "second",
        "third",
    }
    for claim in claims:
        if not _NARROWING.isdisjoint(set(words(claim.text)) - own_words):
            continue
        for clause in rows.clauses(claim):
            for pattern, check in (
                (_FIRST_OR_LAST, _first_or_last),
                (_SUPERLATIVE, _superlative),
                (_COMPARATIVE, _comparative),
                (TREND, _trend),
            ):
                match = pattern.search(clause.text)
                if match and (instead := check(match, clause, rows, situation)):
                    yield by_rule("comparison", match[0], clause.start + match.start(), CONTRADICTED, instead)


def wrong_directions(claim: Claim) -> Iterator[Finding]:
    """A sentence that its own two numbers refute: "fell from 58 to 71"."""
    trend = TREND.search(claim.text)
    span = trend and (_FROM_TO.search(claim.text, trend.end()) or _AGAINST.search(claim.text, trend.end()))
    if (
        not (trend and span)
        or span.start() - trend.end() > 30
        or re.search(r"rank|place|position|\bbut\b|then", claim.text, re.I)
    ):
        return
    old, new = (find_values(each)[:1] for each in span.group("old", "new"))
    if old and new and old[0].kind == new[0].kind == "number":
        one, other = old[0].readings[0], new[0].readings[0]
        is_same_scale = one.unit == other.unit and 0.1 < abs(one.value / (other.value or 1)) < 10
        if is_same_scale and (other.value - one.value) * (1 if trend["up"] else -1) < 0:
            yield by_rule("comparison", trend[0], claim.start + trend.start(), "does not add up", None)


def wrong_order(claim: Claim) -> Iterator[Finding]:
    """The same for a comparison: "98 is above the average of 104"."""
    order = _ORDER.search(claim.text)
    values = find_values(claim.text) if order and NEGATIONS.isdisjoint(words(claim.text)) else []
    if not order or [each.kind for each in values] != ["number", "number"]:
        return
    first, second = values
    one, other = first.readings[0], second.readings[0]
    is_between = 0 <= order.start() - first.end < 16 and 0 <= second.start - order.end() < 40
    is_comparable = one.unit == other.unit and " by " not in claim.text[first.end : second.start]
    is_close = 0.2 < one.value / (other.value or 1) < 5
    if (
        is_between
        and is_comparable
        and is_close
        and (one.value - other.value) * (1 if order["up"] else -1) < 0
    ):
        yield by_rule("comparison", order[0], claim.start + order.start(), "does not add up", None)


def _direction(match: re.Match[str]) -> tuple[int, str]:
    if match[1]:
        return _ADJECTIVES[match[1].lower()]
    following = words(match.string[match.end() :])[:1]
    if not match[2] or not _INVERTING.isdisjoint(following):
        return 0, ""
    return 1 if match[2].lower() in ("most", "more") else -1, _ADJECTIVES["cheap"][1] * (
        following == ["expensive"]
    )


def _columns_meant(clause: Clause, about: str, rows: Rows, situation: Situation) -> dict[str, list[float]]:
    """The columns that a clause may be about. It is wrong only if it is wrong for all of them."""
    columns, said = rows.table.columns, [readings[0].value for _, _, readings in find_numbers(clause.text)]
    by_number = [key for key in columns if any(row.numbers[key] in said for row in clause.rows)]
    by_sense = [key for key in columns if about and re.search(about, key, re.I)]
    by_word = [
        [key for key in columns if not set(stems(key_words(key))).isdisjoint(content_stems(text))]
        for text in (clause.text, situation.request)
    ]
    if about == _DURATION and not by_sense:
        return {}  # A speed is the other way round.
    held = {number for row in clause.rows for number in row.numbers.values()}
    if len(columns) > 1 and held and not held.issuperset(said):
        return {}  # It gives a figure of its own, such as a price times a quantity.
    if (
        len(columns) > 1
        and re.search(r"\b(?:per|ratio|share|growth|overall|total|value)\b|%", clause.text)
        and not by_number
    ):
        return {}  # It may be about a figure that is worked out from several.
    return {key: columns[key] for key in [*by_sense, *by_word[0], *by_number] or by_word[1] or columns}


def _superlative(match: re.Match[str], clause: Clause, rows: Rows, situation: Situation) -> str | None:
    if len(clause.rows) != 1 or (match[3] and len(rows.table.columns) > 1):
        return None
    (subject,), (sign, about) = clause.rows, _direction(match)
    is_narrowed = re.match(r"(?: \w+)? (?:that|which|with) (?!\W?\d)", clause.text[match.end() :])
    if is_narrowed or clause.text.endswith("than the ", 0, match.start()):
        return None
    if match[3] and not re.search(
        r"rat|scor|perform|sell|lead|\bled\b", clause.text + situation.request, re.I
    ):
        return None
    peers = [row for row in rows.table.rows if _is_peer(row, subject, f"{clause.text} {situation.request}")]
    winner = None
    for key in _columns_meant(clause, about, rows, situation):
        for side in (sign,) if sign else (1, -1):
            best = max(peers, key=lambda row: side * row.numbers[key])
            if best.numbers[key] == subject.numbers[key]:
                return None
            winner = winner or f"{title_of(best)}: {key} is {best.numbers[key]:g}"
    return winner


def _first_or_last(match: re.Match[str], clause: Clause, rows: Rows, situation: Situation) -> str | None:
    """A superlative of time. It is wrong only if it is wrong for each column of dates or times."""
    is_narrowed = re.match(r"(?: \w+)? (?:that|which|with|you)\b", clause.text[match.end() :])
    if len(clause.rows) != 1 or is_narrowed or any(map(_PERIOD_KEY.search, rows.table.columns)):
        return None
    (subject,), winner = clause.rows, None
    peers = [row for row in rows.table.rows if _is_peer(row, subject, f"{clause.text} {situation.request}")]
    for key in subject.fields:
        times = {row: str(row.fields.get(key)) for row in peers}
        if all(map(_SORTABLE_TIME.match, times.values())):
            best = (min if match[1] else max)(peers, key=times.__getitem__)
            if times[best] == times[subject]:
                return None
            winner = winner or f"{title_of(best)}: {key} is {times[best]}"
    return winner


def _is_peer(row: Record, subject: Record, said: str) -> bool:
    """Whether a row passes each filter that the words may imply, as "cheapest available" does."""
    own, spoken = dict(row.own_fields), spaced(said)
    return all(
        own.get(key) == value
        for key, value in subject.own_fields
        if isinstance(value, bool)
        or key == "status"
        or (
            key != subject.own_fields[0][0]
            and spaced(str(value)) in subject.traits
            and spaced(str(value)) in spoken
        )
    )


def _comparative(match: re.Match[str], clause: Clause, rows: Rows, situation: Situation) -> str | None:
    before, _, after = clause.text.rpartition("than")
    ones, others, (sign, about) = rows.named_in(before), rows.named_in(after), _direction(match)
    if len(ones) != 1 or len(others) != 1 or ones == others or not sign:
        return None
    keys = list(_columns_meant(clause, about, rows, situation))
    if keys and all(sign * (ones[0].numbers[key] - others[0].numbers[key]) < 0 for key in keys):
        return ", ".join(
            f"{title_of(row)}: {keys[0]} is {row.numbers[keys[0]]:g}" for row in (*ones, *others)
        )
    return None


def _trend(match: re.Match[str], clause: Clause, rows: Rows, situation: Situation) -> str | None:
    series, sign = _in_time_order(rows.table.rows), 1 if match["up"] else -1
    places = sorted(series.index(row) for row in clause.rows) if series else []
    if places == [0] and " since " in clause.text:
        places.append(len(series) - 1)
    if not series or places == [0]:
        return None
    if places:
        spans = [(places[0], places[-1])] if len(places) > 1 else [(places[0] - 1, places[0]), (0, places[0])]
    else:
        spans = [(0, len(series) - 1), *pairwise(range(len(series)))][
            : 1 + 99 * bool(re.search(r"\d", clause.text))
        ]
        spans.append((len(series) - 2, len(series) - 1))
    measures = [key for key in rows.table.columns if not _PERIOD_KEY.fullmatch(key)]
    keys = [key for key in _columns_meant(clause, "", rows, situation) if key in measures]
    is_about_it = (
        places
        or any(set(stems(key_words(key))) & set(content_stems(clause.text)) for key in keys)
        or len(measures) == 1
    )
    changes = [series[end].numbers[key] - series[start].numbers[key] for key in keys for start, end in spans]
    if is_about_it and changes and all(sign * change < 0 for change in changes):
        return f"{keys[0]}: " + ", ".join(f"{row.numbers[keys[0]]:g}" for row in series[:12])
    return None


def _in_time_order(rows: list[Record]) -> list[Record]:
    """The rows from the earliest on, if they are periods."""
    key = next(
        (key for key in rows[0].fields if _PERIOD_KEY.search(key)),
        None,
    )
    labels = [str(row.fields.get(key) if key else title_of(row)) for row in rows]
    if key is None and not all(
        re.match(r"q\d|20\d\d|week|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec", each) for each in labels
    ):
        return []
    is_newest_first = all(each[:4].isdigit() for each in labels) and labels[0] > labels[-1]
    return rows[::-1] if is_newest_first else rows
