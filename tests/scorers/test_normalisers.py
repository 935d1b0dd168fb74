"""Seeded properties of the code that reads values."""

import datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from spanscore import evaluate
from spanscore.jsonlike import freeze
from spanscore.scorers.evidence.dates import Day, find_dates, find_times
from spanscore.scorers.evidence.numbers import find_numbers
from spanscore.scorers.loops.calls import normalised
from spanscore.scorers.text import fold, sentences

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=8,
)
PIECES = [
    "Linden",
    " Kitchen",
    " is ",
    "not ",
    "$",
    "1",
    "0",
    ",",
    ".",
    ":",
    "-",
    "/",
    " ",
    "\n",
    "May ",
    "pm",
    "%",
    "**",
    "「",
    "」",
    "時",
    "İ",
    "٣",
    "²",
    "e9",
    "@",
    "total ",
]


@seeded
@given(st.integers(0, 10**11), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_an_amount_is_read_in_any_locale(cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    ((_, _, readings),) = find_numbers(f"It is {written} in all")
    assert readings[0].value == cents / 100


@seeded
@given(
    st.datetimes(datetime.datetime(1990, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%B %d, %Y", "%d %b %Y", "%d.%m.%Y", "%m/%d/%Y", "%Y年%m月%d日"]),
    st.sampled_from(["%H:%M", "%I:%M %p", "%H:%M:%S"]),
)
def test_a_moment_is_read_in_any_form(moment, date_form, time_form):
    ((_, _, days),), ((_, _, times),) = (
        find_dates(moment.strftime(date_form)),
        find_times(moment.strftime(time_form)),
    )
    assert Day(moment.year, moment.month, moment.day) in days
    assert moment.hour * 60 + moment.minute in times


@seeded
@given(st.text())
def test_folding_twice_changes_nothing_and_sentences_lose_nothing(text):
    assert fold(fold(text)) == fold(text)
    assert "".join("".join(text[start:end] for start, end in sentences(text)).split()) == "".join(
        text.split()
    )


@seeded
@given(JSON)
def test_json_survives_freezing_and_normalising_is_stable(data):
    assert freeze(data) == data
    assert normalised(normalised(data)) == normalised(data)


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=25).map("".join), JSON)
def test_any_text_can_be_scored_and_its_findings_point_into_it(text, context):
    for finding in evaluate("groundedness", output=text, context=[context]).findings:
        assert 0 <= finding.start < finding.end <= len(text)
