import pytest

from cosalign.core.match.numbers import NumberCounts, number_counts, numbers_conflict
from cosalign.core.text.pairs import Pairs


def counts_of(left, right):
    """Among other rows, and in a slice of an array."""
    pairs = Pairs.of([("1", "2"), ("3", "3"), (left, right), (None, "4")])[1:]
    return NumberCounts(*number_counts(pairs)[1].tolist())


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("1,234.5 euros", "1 234,5 euros"),
        ("12,000 people", "12000 Menschen"),
        ("page 42", "صفحة ٤٢"),
        ("room 12", "１２号室"),
        ("in 1998 and 7 more", "7 weitere, und 1998"),
        ("2.5 million", "2 500 000"),
        ("50,000", "5万"),
        ("over 33 million", "3300余万"),
        ("at 3 pm", "um 15 Uhr"),
        ("the class of 1987", "Jahrgang 87"),
        ("the 19th century", "1800-luku"),
        ("3 May 2021", "03.05.2021"),
        ("100 Miles", "160 km"),
        ("6 feet", "1,83 m"),
        ("68 °F", "20 °C"),
        ("9.00", "9"),
    ],
)
def test_one_number_in_two_forms_is_shared(left, right):
    for counts in (counts_of(left, right), counts_of(right, left)):
        assert counts.shared > 0
        assert counts.lone_left == counts.lone_right == 0


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("no digits", "keine Ziffern", (0, 0, 0, 0, 0)),
        ("45 rooms", "54 Zimmer", (0, 1, 1, 0, 0)),
        ("3 rooms for 250", "drei Zimmer für 250", (1, 1, 0, 1, 0)),
        ("3 rooms", "15 Zimmer", (0, 1, 1, 1, 1)),
        ("55 rooms", "550 Zimmer", (0, 1, 1, 0, 0)),
        ("101 smiles", "162 Lächeln", (0, 1, 1, 0, 0)),
        ("68 days", "20 Tage", (0, 1, 1, 0, 1)),
        ("03.05.2021", "03.05.2022", (0, 1, 1, 0, 0)),
    ],
)
def test_numbers_that_differ_are_lone(left, right, expected):
    assert counts_of(left, right) == expected


def test_only_a_lone_number_on_each_side_is_a_conflict():
    pairs = Pairs.of([("45", "54"), ("45", "none"), ("45", "45"), ("9" * 5000, "45, " * 5000)])
    assert numbers_conflict(number_counts(pairs)).tolist() == [True, False, False, True]
