"""Disclosure by a guarded release, checked by brute force, and the options that relax it."""

import random
from fractions import Fraction

import pytest

import arhide
from arhide.hiding.problem import Outcome
from tests import secrecy
from tests.commands import expand_lines
from tests.hiding.search.problems import draw_baskets

THRESHOLDS = {"min_support": "0.1", "min_confidence": "0.6"}


def expand_baskets(shorthand):
    return [line.split() for line in expand_lines(shorthand).splitlines()]


def find_disclosing(release, sensitive_rule, max_length=None, **thresholds):
    rules = secrecy.find_disclosing_rules(
        release, secrecy.to_sides(sensitive_rule), **thresholds, max_length=max_length
    )
    return {" ==> ".join(" ".join(sorted(side)) for side in rule) for rule in rules}


@pytest.mark.parametrize("seed", range(8))
def test_default_release_discloses_no_sensitive_rule(seed):
    rng = random.Random(seed)
    data, mining = (
        draw_baskets(seed, rng.randrange(80, 160)),
        {"max_length": rng.choice([None, 2, 3])},
    )
    mining |= THRESHOLDS
    sensitive_rules = list(arhide.select_sensitive(data, random=2, seed=seed, **mining))
    edits = ["remove", "any", "move"][seed % 3]
    result = arhide.sanitize(data, sensitive_rules, edits=edits, effort="quick", **mining)
    assert all(
        find_disclosing(data, sensitive_rule, **mining) for sensitive_rule in sensitive_rules
    )
    assert not any(
        find_disclosing(result.baskets(), sensitive_rule, **mining)
        for sensitive_rule in sensitive_rules
    )
    assert result.report.told == 0


def test_pyfim_defaults_report_no_sensitive_rule():
    fim = pytest.importorskip("fim", reason="PyFIM is not installed. Run `make peers`.")

    def find_reported_rules(release, sensitive_rules):
        rules = {
            (frozenset(antecedent), frozenset([consequent]))
            for consequent, antecedent, *_ in fim.arules(release, 10, 60, zmin=2)
        }
        return rules & set(map(secrecy.to_sides, sensitive_rules))

    leak_count = 0
    for seed in range(4):
        data = draw_baskets(seed, 200)
        sensitive_rules = list(
            arhide.select_sensitive(data, random=3, shape="many-one", **THRESHOLDS)
        )
        keywords = {"effort": "quick", **THRESHOLDS}
        assert not find_reported_rules(
            arhide.sanitize(data, sensitive_rules, **keywords).baskets(), sensitive_rules
        )
        by_support = arhide.sanitize(data, sensitive_rules, hide_by="support", **keywords)
        leak_count += len(find_reported_rules(by_support.baskets(), sensitive_rules))
    assert leak_count


def test_cheaper_of_rare_antecedent_and_low_confidence_is_chosen():
    thresholds = {"min_count": 20, "min_confidence": "0.3", "protection": "guarded"}
    other_rows = "b x60 / z x200"
    isolated = arhide.sanitize(
        expand_baskets(f"a b x24 / {other_rows}"), ["a ==> b"], **thresholds
    ).baskets()
    assert secrecy.count_support(isolated, "a") < 20
    linked = arhide.sanitize(
        expand_baskets(f"a b c x24 / b c x40 / {other_rows}"), ["a ==> b"], **thresholds
    ).baskets()
    assert (
        secrecy.count_support(linked, "ac") == 24 and secrecy.count_support(linked, "ab") < 0.3 * 24
    )


def test_confidence_margin_does_not_excuse_disclosure():
    """`a` is in 55% of the rows: that explains `b ==> a` at 50%, but not at 60%."""
    data, options = expand_baskets("a b x40 / a x15 / c x45"), {"effort": "quick", **THRESHOLDS}
    result = arhide.sanitize(data, ["a ==> b"], confidence_margin="0.1", **options)
    assert not find_disclosing(result.baskets(), "a ==> b", **THRESHOLDS)

    def remove_consequent(problem):
        data = problem.database
        return Outcome(data.with_tidlists({1: data.tidlists[1][20:]}))

    solver = StubSolver("guarded", remove_consequent)
    with pytest.raises(arhide.HidingError, match=r"still disclosed.*b ==> a"):
        arhide.sanitize(data, ["a ==> b"], method=solver, confidence_margin="0.1", **THRESHOLDS)


def test_keep_overrides_disclosure_and_is_reported():
    data = expand_baskets("a b x20 / a x8 / c x40")
    result = arhide.sanitize(data, ["a ==> b"], keep=["b ==> a"], **THRESHOLDS)
    assert find_disclosing(result.baskets(), "a ==> b", **THRESHOLDS) == {"b ==> a"}
    assert result.report.to_dict()["secrets"][0]["told_by_kept"] == ["b ==> a"]


@pytest.mark.parametrize("hide_by", ["either", "support"])
def test_hide_by_waives_antecedent_support_condition(hide_by):
    data, thresholds = (
        expand_baskets("a b x12 / a x2 / b x10 / c x76"),
        THRESHOLDS | {"min_confidence": "0.3"},
    )
    options = {"protect": ["a"], "effort": "quick", **thresholds}
    release = arhide.sanitize(data, ["a ==> b"], hide_by=hide_by, **options).baskets()
    assert find_disclosing(release, "a ==> b", **thresholds) == {"a ==> b"}
    assert not find_disclosing(
        arhide.sanitize(data, ["a ==> b"], **options).baskets(), "a ==> b", **thresholds
    )


@pytest.mark.parametrize("seed", range(4))
def test_hiding_margin_does_not_reverse_association(seed):
    data = expand_baskets("a b x70 / a x30 / b x400 / c x500")
    options = {"min_support": "0.01", "min_confidence": "0.5", "seed": seed}
    release = arhide.sanitize(data, ["a ==> b"], **options).baskets()
    lifts = [
        secrecy.compute_lift(baskets, secrecy.to_sides("a ==> b")) for baskets in (data, release)
    ]
    assert lifts[0] > Fraction(14, 10) and lifts[1] >= Fraction(9, 10)


class StubSolver:
    """A solver that returns the outcome of `solve`, feasible or not."""

    name = "stub"

    def __init__(self, protection, solve):
        self.defaults, self.solve = {"protection": protection, "edits": "remove"}, solve

    def admit(self, requirements, data):
        pass


def return_unedited(problem):
    return Outcome(problem.database)


def hide_sensitive_rule_only(problem):
    data = problem.database
    return Outcome(data.with_tidlists({1: data.tidlists[1][5:]}))


@pytest.mark.parametrize(
    ("solver", "options", "cause"),
    [
        (StubSolver("minimal", return_unedited), {}, "still strong.*a ==> b"),
        (StubSolver("guarded", hide_sensitive_rule_only), {}, "still disclosed.*b ==> a"),
        (
            StubSolver("minimal", hide_sensitive_rule_only),
            {"protection": "guarded"},
            "still disclosed",
        ),
        (StubSolver("minimal", hide_sensitive_rule_only), {"protect": ["b"]}, "protected item"),
        (StubSolver("minimal", hide_sensitive_rule_only), {"max_lift": 1.5}, "over a lift of 1.5"),
        (StubSolver("minimal", hide_sensitive_rule_only), {"edits": "move"}, "total changes"),
    ],
)
def test_verification_rejects_infeasible_release(solver, options, cause):
    data = expand_baskets("a b x20 / a x8 / c x40")
    with pytest.raises(arhide.HidingError, match=cause):
        arhide.sanitize(data, ["a ==> b"], method=solver, **options, **THRESHOLDS)
