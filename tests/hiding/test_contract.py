"""What every method promises, checked against the brute-force oracle."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arhide
from arhide.hiding.methods import METHODS, PUBLISHED, get_solver
from tests import oracle, strategies

MAY_FAIL = {"isl", "rrlr"}
BASKETS = [list(row) for row in ["abc", "abc", "abc", "ab", "d", "d"]]
THRESHOLDS = {"min_count": 2, "min_confidence": "0.7"}


def make_problem_strategy(method):
    side = method != "search" and get_solver(method).one_item_in
    return strategies.problems(max_rules=4, **SHAPES.get(side, {}))


SHAPES = {"consequent": {"max_consequent": 1}, "antecedent": {"max_length": 2}}


def try_sanitize(problem, method, **options):
    options |= {"protection": "minimal", "effort": "quick"} if method == "search" else {}
    try:
        return arhide.sanitize(
            problem.baskets, problem.sensitive_texts, method=method, **problem.thresholds, **options
        )
    except arhide.HidingError:
        assert method in MAY_FAIL
        return None


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=30)
@given(data=st.data())
def test_release_hides_rules_and_report_matches_oracle(method, data):
    problem = data.draw(make_problem_strategy(method))
    if result := try_sanitize(problem, method):
        release = result.baskets()
        expected = oracle.compute_side_effects(
            problem.baskets, release, problem.sensitive, **problem.thresholds
        )
        edits = oracle.count_edits(problem.baskets, release)
        assert not expected.exposed
        assert all(release)
        assert (expected.to_counts() | edits).items() <= result.report.to_metrics().items()
        if method == "search" or get_solver(method).edits == "remove":
            assert edits["inserted"] == 0
        assert try_sanitize(problem, method).baskets() == release


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=15)
@given(data=st.data())
def test_margins_are_honoured(method, data):
    problem = data.draw(make_problem_strategy(method))
    if result := try_sanitize(problem, method, support_margin="0.05", confidence_margin="0.2"):
        support = Fraction(problem.min_support) - Fraction("0.05")
        confidence = Fraction(problem.min_confidence) - Fraction("0.2")
        assert not oracle.find_exposed(result.baskets(), problem.sensitive, support, confidence)


@pytest.mark.parametrize("method", PUBLISHED)
def test_a_weak_rule_needs_no_edit(method):
    result = arhide.sanitize(BASKETS, ["d ==> a"], method=method, allow_weak=True, **THRESHOLDS)
    assert result.baskets() == BASKETS


@pytest.mark.parametrize(
    ("method", "rule", "cause"),
    [
        ("dsrrc", "a ==> b c", "one item in the consequent"),
        ("adsrrc", "a ==> b c", "one item in the consequent"),
        ("rrlr", "a b ==> c", "one item in the antecedent"),
    ],
)
def test_unsupported_shape_is_rejected(method, rule, cause):
    with pytest.raises(arhide.UnsupportedError, match=f"{method} needs {cause}, and {rule} "):
        arhide.sanitize(BASKETS, ["a ==> b", rule], method=method, **THRESHOLDS)


@pytest.mark.parametrize("method", PUBLISHED)
def test_itemset_is_rejected(method):
    itemset = arhide.NamedRule((), ("a", "b"))
    with pytest.raises(arhide.UnsupportedError, match=f"{method} hides rules, and a b is an"):
        arhide.sanitize(BASKETS, [itemset], method=method, **THRESHOLDS)


@pytest.mark.parametrize(
    "option",
    [
        {"protection": "guarded"},
        {"edits": "remove"},
        {"effort": "quick"},
        {"hide_by": "support"},
        {"hide_extensions": True},
        {"keep": ["b ==> a"]},
        {"protect": ["c"]},
    ],
)
def test_search_option_is_rejected(option):
    name = next(iter(option))
    with pytest.raises(arhide.UnsupportedError, match=f"does not support `{name}`"):
        arhide.sanitize(BASKETS, ["a ==> b"], method="fha", **option, **THRESHOLDS)


def test_options_that_method_satisfies_are_accepted():
    satisfied_options = {"protection": "minimal", "edits": "remove", "hide_by": "either"}
    default, explicit = (
        arhide.sanitize(BASKETS, ["a ==> b"], method="brda", **options, **THRESHOLDS)
        for options in ({}, satisfied_options)
    )
    assert explicit.baskets() == default.baskets()
