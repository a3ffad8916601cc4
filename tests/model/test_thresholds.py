from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from arhide import InputError
from arhide.model.thresholds import (
    INFEASIBLE_EDIT_COUNT,
    MAX_TRANSACTIONS,
    Criteria,
    Thresholds,
    parse_proportion,
)

small_confidences = st.fractions(Fraction(1, 20), 1, max_denominator=20)


@pytest.mark.parametrize("raw_value", ["0.05", "5%", " 5 % ", ".05", "5e-2", "5.0%", 0.05])
def test_proportion_representations(raw_value):
    assert parse_proportion(raw_value, "min_support") == Fraction(1, 20)


@pytest.mark.parametrize(
    "raw_value", ["5", "0", "0%", "nan", "inf", "-0.1", "101%", "", "0,05", True]
)
def test_invalid_proportion_error_shows_examples(raw_value):
    with pytest.raises(InputError, match=r"^`min_support` .*0\.05 or 5%"):
        parse_proportion(raw_value, "min_support")


@given(st.integers(1, 1000), st.integers(1, MAX_TRANSACTIONS))
def test_min_count_is_smallest_count_reaching_support(per_mille, transaction_count):
    count = Criteria(f"{per_mille / 10}%").to_thresholds(transaction_count).min_count
    assert (count - 1) * 1000 < per_mille * transaction_count <= count * 1000


@given(st.data(), st.integers(1, MAX_TRANSACTIONS), st.integers(-1, 1))
def test_a_confidence_of_any_precision_is_decided_exactly(data, antecedent, side):
    itemset = data.draw(st.integers(1, antecedent))
    confidence = Fraction(itemset, antecedent) + Fraction(side, 10**35)
    assume(confidence <= 1)
    thresholds = Thresholds(1, confidence)
    assert thresholds.is_strong(itemset, antecedent) == (side <= 0)
    assert thresholds.is_strong(np.array([itemset]), np.array([antecedent])).tolist() == [side <= 0]


@pytest.mark.parametrize("drop, gain", [(1, 0), (1, -1), (0, 1)])
@given(st.integers(0, 20), st.integers(0, 20), st.integers(1, 9), small_confidences)
def test_edits_to_hide_are_minimal(drop, gain, itemset, others, min_count, confidence):
    def is_weak_after(edits):
        remaining = itemset - edits * drop
        return remaining < min_count or remaining < confidence * (itemset + others + edits * gain)

    expected = next(filter(is_weak_after, range(1000)), INFEASIBLE_EDIT_COUNT)
    assert (
        Thresholds(min_count, confidence).count_edits_to_hide(itemset, itemset + others, drop, gain)
        == expected
    )


def test_margins_lower_thresholds():
    assert Criteria("10%", "0.6").to_thresholds(200, "2.5%", 0.1) == Thresholds(15, Fraction(1, 2))
    assert Criteria(min_count=20).to_thresholds(200, "1%").min_count == 18
    with pytest.raises(InputError, match=r"support_margin.* must be less than its threshold"):
        Criteria("10%", "0.6").to_thresholds(200, "0.1")


@pytest.mark.parametrize(
    "options, flag",
    [
        ({}, "--min-support"),
        ({"min_support": "5%", "min_count": 2}, "--min-count"),
        ({"min_count": 1.5}, "--min-count"),
        ({"min_count": 1, "max_length": 0}, "--max-length"),
        ({"min_count": 1, "max_consequent": -1}, "--max-consequent"),
        ({"min_count": 1, "min_confidence": 60}, "--min-confidence"),
    ],
)
def test_bad_criteria_name_their_option(options, flag):
    with pytest.raises(InputError) as error:
        Criteria(**options)
    assert flag in error.value.message
