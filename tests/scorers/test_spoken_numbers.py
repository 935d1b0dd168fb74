import pytest

from spanscore.scorers.spoken_numbers import as_digits, with_every_reading


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("nine dollars and five cents", "9.05 dollars"),
        ("twelve pounds fifty each", "12.50 pounds each"),
        ("the train is at seven oh five", "the train is at 7:05"),
        ("on May third, twenty twenty-six", "on May 3rd, 2026"),
        ("call five five five oh one four two", "call 5550142"),
        ("it is B X dash four four seven", "it is BX-447"),
        ("two twenty dollar tickets", "2, 20 dollar tickets"),
        ("dial oh one double eight", "dial 0188"),
        ("it is oh seven seven double oh triple four", "it is 07700444"),
        ("a budget of one point two five million", "a budget of 1.25 million"),
        ("Son cuarenta y siete euros con cincuenta.", "Son 47.50 euros."),
        ("the code is one Z nine nine four", "the code is 1Z994"),
        ("seat fourteen C at seven thirty P M", "seat 14C at 7:30 pm"),
        ("I have fifty GB", "I have 50 GB"),
        ("four point six stars", "4.6 stars"),
        ("Das kostet einundvierzig Euro fünfzig.", "Das kostet 41.50 Euro."),
        ("Il y a quatre-vingt-douze places pour vous.", "Il y a 92 places pour vous."),
        ("Oh, one of the two options", "Oh, one of the two options"),
        ("rooms 12 14", "rooms 12 14"),
    ],
)
def test_numbers_as_digits(said, written):
    assert as_digits(said) == written


def test_a_users_number_may_be_meant_in_any_way():
    assert with_every_reading("nine fifteen").split("\n") == ["nine fifteen", "9.15", "9:15", "915", "9, 15"]


@pytest.mark.parametrize(
    ("said", "minutes"),
    [
        ("An Hour and a Quarter", 75),
        ("two and a half hours", 150),
        ("half an hour", 30),
        ("one hour ten minutes", 70),
    ],
)
def test_a_users_duration_may_be_meant_in_minutes(said, minutes):
    assert with_every_reading(said).split("\n")[-1].startswith(f"{minutes} minutes")
